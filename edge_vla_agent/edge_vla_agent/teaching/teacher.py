"""Teaches and forgets names, for an instruction, a skill or a command. It never moves the arm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edge_vla_agent.teaching.models import TaughtModels
from edge_vla_agent.teaching.pictures import cut_out, upright
from edge_vla_agent.teaching.store import MAX_VIEWS, TaughtThing, TaughtThings, View
from edge_vla_agent.wording import quoted
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.plan import Step
from edge_vla_common.types.request import Lesson, Request
from edge_vla_common.types.scene import NO_ENTITY, Entity, Picture, Scene
from edge_vla_common.types.taught import mentions, name_words

_MIN_VISIBLE_FRACTION = 0.75
_MAX_LISTED = 12


def checked_name(name: str, read: Callable[[str], Request]) -> str:
    """The name without its article, or `InputError` if the interpreter could not use it."""
    lesson = read(f"this is called {name}").lesson
    if lesson and lesson.refusal:
        raise InputError(lesson.refusal)
    if not lesson or name_words(lesson.name) not in (name_words(name), name_words(name)[1:]):
        raise InputError(
            f'I would not read {name!r:.80} as one name. Choose a noun, such as "spacer".'
        )
    return lesson.name


def teach_photos(
    things: TaughtThings,
    name: str,
    photos: Sequence[Picture],
    *,
    replace: bool,
    dry_run: bool = False,
) -> str:
    """Store RGBA photographs under a checked name, all or none, and return the message."""
    views = [View.of(cut_out(each, f"picture {number}")) for number, each in enumerate(photos, 1)]
    if dry_run:
        return f"I would learn {quoted(name)} from {_counted(len(views))}."
    return _summary(things.teach(name, views, replace=replace))


def forget(things: TaughtThings, name: str, *, dry_run: bool = False) -> str:
    if dry_run:
        return f"I would forget {quoted(things.require(name).name)}."
    thing = things.forget(name)
    return f"I have forgotten {quoted(thing.name)}, and deleted its {_counted(len(thing.views))}."


def forgetting_question(things: TaughtThings, name: str) -> str:
    thing = things.require(name)
    pictures = _counted(len(thing.views))
    return f"Shall I forget the name {quoted(thing.name)}, and delete its {pictures}?"


def keep_confirmed_views(
    models: TaughtModels, words: str, steps: Sequence[Step], scene: Scene, cancel: CancelToken
) -> list[str]:
    """After a yes about ``words``, measure what only a plain photograph stood for.

    The entity must be the name's only candidate, or the yes might have been about another.

    Returns:
        A sentence for each view that was stored.
    """
    things, sentences = models.things().all(), []
    if not (named := [each for each in things if mentions(words, each.name)]):
        return []
    recognitions = models.matcher.recognise(things, scene, cancel)
    used_ids = {each for step in steps for each in (step.object_id, step.target_id)}
    for thing in (each for each in named if len(each.views) < MAX_VIEWS):
        found = recognitions[thing.name]
        if found.ids or len(ids := found.possible_ids) != 1:
            continue
        if ids[0] in used_ids and ids[0] in found.unmeasured_ids:
            showing = Teacher(models, scene, cancel, dry_run=False, held_id=NO_ENTITY)
            try:
                showing.teach(Lesson(thing.name, action="add"), scene.entity(ids[0]))
            except EdgeVlaError as error:  # A view that cannot be kept must not stop the move.
                if error.code not in (ErrorCode.NOT_FOUND, ErrorCode.STORAGE_FAILED):
                    raise
            else:
                sentences.append(f"I have kept this view of {quoted(thing.name)}.")
    return sentences


def listing(things: TaughtThings) -> str:
    names = ", ".join(f"{each.name} ({_counted(len(each.views))})" for each in things.all())
    return " ".join([f"Taught things: {names or 'none'}.", *things.faults()])


@dataclass(frozen=True)
class Teacher:
    """Teaches names for the entities of one scene, which includes any held entity."""

    models: TaughtModels
    scene: Scene
    cancel: CancelToken
    dry_run: bool
    held_id: int

    def teach(self, lesson: Lesson, entity: Entity) -> str:
        """Store a view of the entity, and return the message."""
        things, name = self.models.things(), lesson.name
        label = self._labels()[entity.id]
        if entity.id != self.held_id and entity.visible_fraction < _MIN_VISIBLE_FRACTION:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND, f"Too much of the {label} is hidden. Show all of it to me."
            )
        self.models.embed([], [upright(entity.picture)], self.cancel)  # Fail now if it cannot.
        if lesson.action == "teach" and (known := things.find(name)):
            found = self.models.matcher.recognise([known], self.scene, self.cancel)[known.name]
            if entity.id not in (*found.ids, *found.possible_ids):
                raise EdgeVlaError(
                    ErrorCode.NOT_UNDERSTOOD,
                    f"The {label} does not look like the {quoted(known.name)} that I know. Is it "
                    f'another view, or another thing? Say "... is also the {name}" to keep both, '
                    f'or "... is the {name} instead".',
                )
        which = self._which(entity, label)
        if self.dry_run:
            return f"I would learn {which} as {quoted(name)}."
        view = View.of(entity.picture, entity, label)
        thing = things.teach(name, [view], replace=lesson.action == "replace")
        return f"I have learnt {which}. {_summary(thing)}"

    def question_before(self, lesson: Lesson, entity: Entity) -> str:
        """What to ask if a sentence may be no lesson, or would delete a picture. Else empty."""
        known, loss = self.models.things().find(lesson.name), ""
        if known and lesson.action == "replace":
            loss = f", and delete its {_counted(len(known.views))} so far"
        elif known and len(known.views) >= MAX_VIEWS:
            loss = ", and delete its oldest picture"
        elif not lesson.is_tentative:
            return ""
        replace(self, dry_run=True).teach(lesson, entity)  # Raise now if a yes would not help.
        which = self._which(entity, self._labels()[entity.id])
        return f"Shall I learn {quoted(lesson.name)} as a name for {which}{loss}?"

    def the_only(self, candidates: Sequence[Entity], name: str) -> Entity:
        """The one candidate. Otherwise raise ``NOT_FOUND``, or ask which with ``AMBIGUOUS``."""
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND,
                f"I have seen nothing to call {quoted(name)}. Put it on the table, in view.",
            )
        labels = self._labels()
        options = "; ".join(
            f"id {each.id}, the {labels[each.id]} at pixel {list(each.pixel)}"
            for each in candidates[:_MAX_LISTED]
        )
        more = "; and more" * (len(candidates) > _MAX_LISTED)
        raise EdgeVlaError(
            ErrorCode.AMBIGUOUS, f"I see {options}{more}. Which one is {quoted(name)}?"
        )

    def _which(self, entity: Entity, label: str) -> str:
        where = "in my hand" if entity.id == self.held_id else f"at pixel {list(entity.pixel)}"
        return f"the {label} {where}"

    def _labels(self) -> dict[int, str]:
        """The model's own names, since a taught one may be about to change."""
        answer = self.models.plain.describe(self.scene, self.cancel)
        labels = {each.entity_id: each.label for each in answer.entity_labels}
        return {each.id: labels.get(each.id, "thing") for each in self.scene.entities}


def _summary(thing: TaughtThing) -> str:
    return (
        f"From now on, {quoted(thing.name)} means things that look like its "
        f"{_counted(len(thing.views))}."
    )


def _counted(count: int) -> str:
    return f"{count} picture{'s' * (count != 1)}"
