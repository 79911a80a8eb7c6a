"""Wordings ranked by how their frames and names have fared. It needs no model."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from edge_vla_skills.policy.prompting.lessons import Lesson, Mention, fill, plain_name

_PRIOR_WEIGHT = 2.0
"""How many attempts the broader rate counts for, in a narrower one."""
_MAX_FRAMES, _MAX_NAMES = 4, 3


class Experience:
    """Success counts over one policy's lessons."""

    def __init__(self, lessons: Iterable[Lesson]) -> None:
        self._lessons = list(lessons)
        self._tries: Counter[Hashable] = Counter()
        self._wins: Counter[Hashable] = Counter()
        for lesson in self._lessons:
            keys: list[Hashable] = ["all", _prompt_key(lesson.prompt)]
            if lesson.frame:
                keys.append(_frame_key(lesson.action, lesson.frame))
            for mention in lesson.mentions:
                keys += [mention, _style_key(mention)]
            self._tries.update(keys)
            self._wins.update(keys if lesson.succeeded else ())

    def tries_of_frame(self, action: str, frame: str) -> int:
        return self._tries[_frame_key(action, frame)]

    def has_worked(self, prompt: str) -> bool:
        """Whether these very words have succeeded more often than they have failed."""
        key = _prompt_key(prompt)
        return 2 * self._wins[key] > self._tries[key]

    def promise(self, wording: Lesson) -> float:
        """From 0 to 1: its own rate, drawn towards those of its parts while it is little tried."""
        parts = [self._frame_rate(wording.action, wording.frame)]
        parts += map(self._name_rate, wording.mentions)
        return self._rate(_prompt_key(wording.prompt), math.prod(parts) ** (1 / len(parts)))

    def wordings(self, asked: Lesson, labels: Sequence[str]) -> list[Lesson]:
        """Ways to ask the same, made of parts that have worked and the instruction's own parts.

        The most promising come first. ``labels`` are those of the object and of any target.
        """
        worked = [each for each in self._lessons if each.succeeded and each.frame]
        frames = [asked.frame] if asked.frame else []
        frames += [each.frame for each in worked if each.action == asked.action]
        frames = sorted(dict.fromkeys(frames), key=lambda f: -self._frame_rate(asked.action, f))
        names = [
            self._names(label, asked.mentions[index : index + 1], worked)
            for index, label in enumerate(labels)
        ]
        wordings = [
            Lesson(
                prompt=fill(frame, [each.name for each in mentions]),
                succeeded=False,
                action=asked.action,
                frame=frame,
                mentions=mentions,
            )
            for frame in frames[:_MAX_FRAMES]
            for mentions in itertools.product(*names)
        ]
        return sorted(wordings, key=lambda each: -self.promise(each))

    def _names(self, label: str, own: Sequence[Mention], worked: list[Lesson]) -> list[Mention]:
        known = [m for each in worked for m in each.mentions if label and m.label == label]
        plain = Mention(label, plain_name(label))
        if label and (self._wins[_style_key(plain)] or not own):
            known.append(plain)
        ranked = sorted(dict.fromkeys([*own, *known]), key=lambda each: -self._name_rate(each))
        # The user's own name stays on the list, as the one that is sure to ground.
        return list(dict.fromkeys([*ranked[: _MAX_NAMES - 1], *own]))

    def _frame_rate(self, action: str, frame: str) -> float:
        return self._rate(_frame_key(action, frame), self._rate("all", 0.5))

    def _name_rate(self, mention: Mention) -> float:
        return self._rate(mention, self._rate(_style_key(mention), self._rate("all", 0.5)))

    def _rate(self, key: Hashable, prior: float) -> float:
        return (self._wins[key] + _PRIOR_WEIGHT * prior) / (self._tries[key] + _PRIOR_WEIGHT)


def _prompt_key(prompt: str) -> Hashable:
    return "prompt", *prompt.lower().split()


def _frame_key(action: str, frame: str) -> Hashable:
    return "frame", action, frame.lower()


def _style_key(mention: Mention) -> Hashable:
    """Whether a thing was called by its label: what one thing can teach about another."""
    return "style", mention.name == plain_name(mention.label)
