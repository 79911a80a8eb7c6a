"""Resolves the noun phrases of one command to entities, in the context of the whole instruction.

On top of the `Grounder`, this handles pronouns, the user's replies to earlier questions, and things
that earlier commands have moved. A phrase with no match, or too many, raises an error.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.stacking import stack_under
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.task import Command, Description
from edge_vla_reasoning.grounding.clarification import PendingQuestion, WhichOneError
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.grounder import Grounder
from edge_vla_reasoning.grounding.phrasing import full_text, whereabouts
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.refusals import not_understood

_MAX_LISTED = 16  # Entities in one message.


class Slot(NamedTuple):
    """Identifies a noun phrase within an instruction.

    Attributes:
        command: The index of its command.
        part: The index of the reading, or of the phrase in an arrangement's list.
        role: "object", "target", or "target of ID" where each object has its own target. The role
            "reading" is no phrase: it is bound to the index of the command's chosen reading.
    """

    command: int
    part: int
    role: str


Bindings = Mapping[Slot, tuple[int, ...]]
"""The ids of the entities that each resolved phrase stands for."""


@dataclass(frozen=True, kw_only=True)
class SlotQuestion(PendingQuestion):
    """Asks which option fills ``slot``. ``bindings`` holds the phrases resolved before it."""

    commands: tuple[Command, ...]
    bindings: Bindings
    slot: Slot


class NoMatchError(EdgeVlaError):
    """No entity in view fits ``wanted``."""

    def __init__(self, message: str, wanted: Description) -> None:
        super().__init__(ErrorCode.NOT_FOUND, message)
        self.wanted = wanted


@dataclass(frozen=True)
class History:
    """What the earlier commands of an instruction did, for later ones to refer to.

    Attributes:
        initial_scene: The scene before the first move, plus the entities uncovered since.
        it: The entities that "it" or "them" stands for.
        there: The entity that "there" stands for: the last target, or the support last cleared.
        was_cleared: Whether the last command took things off ``there``.
        steps: The steps of the earlier commands.
        ranked: The entity that each earlier phrase with a ranking, such as "the left cube", meant.
    """

    initial_scene: Scene
    it: tuple[int, ...]
    there: int = NO_ENTITY
    was_cleared: bool = False
    steps: tuple[Step, ...] = ()
    ranked: Mapping[Description, int] = field(default_factory=dict)


class ReferenceResolver:
    """Resolves the phrases of one command, and records what each one stands for.

    Attributes:
        resolved: The bindings that this resolver has made.
        singular: The phrase in each of those slots that stands for exactly one entity.
    """

    def __init__(
        self,
        scene: Scene,
        recogniser: Recogniser,
        commands: tuple[Command, ...],
        bindings: Bindings,
        history: History,
        *,
        described_scene: Scene | None = None,
        examined: frozenset[int] | None = None,
    ) -> None:
        """Prepare to resolve phrases in ``scene``, as it is when the command runs.

        Args:
            scene: The current or the predicted scene.
            recogniser: Judges appearance.
            commands: The whole instruction, which a question needs in order to resume it.
            bindings: The phrases that replies or earlier observations have resolved.
            history: What the earlier commands did.
            described_scene: The scene that the words describe, if it is not ``scene``.
            examined: If the command is under way, the entities that were in full view when its
                sets were resolved. Any other entity may still join a set.
        """
        self.scene, self.recogniser, self.history = scene, recogniser, history
        self.commands = commands
        self.grounder = Grounder(scene, recogniser)
        self.resolved: dict[Slot, tuple[int, ...]] = {}
        self.singular: dict[Slot, Description] = {}
        self._bindings, self._examined = bindings, examined
        self._described_scene = described_scene or scene

    def candidates(self, wanted: Description, slot: Slot, *, to_lift: bool) -> list[Entity]:
        """Every entity that the phrase may mean. There is at least one, or an error is raised."""
        if wanted.pronoun or slot in self._bindings:
            found = self._present(self._bindings.get(slot, self.history.it))
            is_new_them = wanted.pronoun == "them" and slot not in self._bindings
            if is_new_them and len(found) == 1 and to_lift:
                found = self._group_ending_with(found[0])
            is_open_set = wanted.several and not (wanted.rankings or wanted.count)
            if is_open_set and self._examined is not None:
                return self._updated_set(wanted, found, self._examined, to_lift)
            if not found and wanted.pronoun:
                raise not_understood('I do not know what "it" is.')
        else:
            found = self._select(wanted, to_lift)
        if not found:
            raise self.not_found(wanted)
        return found

    def target_candidates(self, relation: str, wanted: Description, slot: Slot) -> list[Entity]:
        """Like `candidates`, with the rules that apply only to the target of a placement."""
        if slot not in self._bindings:
            there = self.scene.find(self.history.there)
            if wanted.pronoun and there and self._means_last_target(relation, wanted, there):
                return [there]
            if wanted.form == "box" and wanted.only_form:  # "Into the box" means a container.
                has_closed_box = any(solid_of(entity) == "box" for entity in self.scene.entities)
                hollow = [entity for entity in self.scene.entities if entity.is_hollow]
                is_into = relation == "in" or (relation == "to" and not has_closed_box)
                container = replace(wanted, form="container")
                if found := self.grounder.select(container, hollow if is_into else []):
                    return found
            if same := self.scene.find(self.history.ranked.get(wanted, NO_ENTITY)):
                return [same]
        return self.candidates(wanted, slot, to_lift=False)

    def bind_one(self, wanted: Description, found: Sequence[Entity], slot: Slot) -> Entity:
        """Bind the slot to its only candidate, or raise a "which one?" question."""
        if len(found) > 1 and not wanted.any_will_do:
            raise self.ask(f'{len(found)} things match "{full_text(wanted)}"', slot, found)
        self.resolved[slot], self.singular[slot] = (found[0].id,), wanted
        return found[0]

    def bind(self, wanted: Description, found: Sequence[Entity], slot: Slot) -> list[Entity]:
        """Bind the slot to one candidate or to all of them, as the phrase asks."""
        if not (wanted.several or wanted.pronoun or slot in self._bindings):
            return [self.bind_one(wanted, found, slot)]
        if wanted.count and len(found) != wanted.count and slot not in self._bindings:
            code = ErrorCode.NOT_FOUND if len(found) < wanted.count else ErrorCode.UNSUPPORTED
            raise EdgeVlaError(
                code, f'I see {len(found)} for "{wanted.text}". Say "all", or name each one.'
            )
        self.resolved[slot] = tuple(each.id for each in found)
        if len(found) == 1 and not wanted.several:
            self.singular[slot] = wanted
        return list(found)

    def ask(self, lead: str, slot: Slot, options: Sequence[Entity]) -> WhichOneError:
        """The question that starts with ``lead`` and lists the options with their positions."""
        located = whereabouts(options, self.scene)
        listed = [f"the {self.recogniser.label(entity)} {where}" for entity, where in located]
        question = SlotQuestion(
            option_ids=tuple(entity.id for entity, _ in located),
            commands=self.commands,
            bindings=self._bindings,
            slot=slot,
        )
        return WhichOneError(f"{lead}: {_listing(listed)}. Which one do you mean?", question)

    def not_found(self, wanted: Description) -> NoMatchError:
        """The error for a phrase with no match. It lists what is in view."""
        name = f'"{full_text(wanted)}"'
        if wanted.number is not None and str(wanted.number) not in wanted.text.split():
            name += f" ({float(wanted.number):g})"
        labels = Counter(map(self.recogniser.label, self.scene.entities[: 2 * _MAX_LISTED]))
        listed = [label + (f" ({count})" if count > 1 else "") for label, count in labels.items()]
        in_view = f"I see what looks like: {_listing(listed)}." if listed else "The table is empty."
        return NoMatchError(f"I cannot find {name}. {in_view}", wanted)

    def _means_last_target(self, relation: str, wanted: Description, there: Entity) -> bool:
        """Whether a target's pronoun is the previous target, and not the thing last moved."""
        last = self.history.steps[-1].relation if self.history.steps else None
        # In "put A right of B, then C left of it", the place left of A is taken by B.
        is_other_side = last is not None and {relation, last.value} == {"left_of", "right_of"}
        return (
            wanted.pronoun == "there"
            or is_other_side
            or (relation == "in" and there.is_hollow)
            or (relation == "on" and self.history.was_cleared)
        )

    def _group_ending_with(self, last: Entity) -> list[Entity]:
        """What "them" means after single moves: the stack that was built, or all that was moved."""
        if len(stack := stack_under(last, self.scene)) > 1:
            return stack
        moved = (step.object_id for step in self.history.steps if step.task is Task.PLACE)
        return self._present(list(dict.fromkeys([*moved, last.id])))

    def _present(self, ids: Sequence[int]) -> list[Entity]:
        return [entity for entity in map(self.scene.find, ids) if entity]

    def _select(self, wanted: Description, to_lift: bool) -> list[Entity]:
        """Match in the described scene, or else in the initial one, since things may have moved."""
        for excluded in wanted.excluded if wanted.several else ():
            # If an exception is not recognised, it would be moved with the rest. So it must match.
            must_match = not excluded.several or (excluded.name and not excluded.only_form)
            if must_match and not self.grounder.select(excluded, self.scene.entities):
                raise self.not_found(excluded)
        handled = self._handled(wanted)
        # "The left cube" is not one that an earlier command has just put on the left.
        by_side = any(each.order in ("left", "right") for each in wanted.rankings)
        prefers_unhandled = wanted.is_rest or (by_side and self._described_scene is self.scene)
        scenes = [self._described_scene, self.history.initial_scene]
        for scene in scenes if wanted.depends_on_place else scenes[:1]:
            pools = [scene.entities]
            if prefers_unhandled and handled:
                unhandled = tuple(each for each in scene.entities if each.id not in handled)
                pools = [unhandled] if wanted.is_rest and wanted.several else [unhandled, *pools]
            for among in pools:
                matches = Grounder(scene, self.recogniser).select(wanted, among, to_lift=to_lift)
                if found := self._present([each.id for each in matches]):
                    return found
        return []

    def _handled(self, wanted: Description) -> set[int]:
        """The entities that earlier commands moved. For "the other one", their targets too."""
        targets = {step.target_id for step in self.history.steps if wanted.is_rest}
        return targets | {step.object_id for step in self.history.steps}

    def _updated_set(
        self, wanted: Description, members: list[Entity], examined: frozenset[int], to_lift: bool
    ) -> list[Entity]:
        """A set's members, after matching the entities that have come into full view since."""
        if all(each.id in examined for each in self.scene.entities):
            return members
        settled = examined | (self._handled(wanted) if wanted.is_rest else set())
        matches = self.grounder.select(wanted, self.scene.entities, to_lift=to_lift)
        kept = [e for e in members if e.id in examined or e in matches or wanted.anchors]
        return kept + [e for e in matches if e.id not in settled and e not in kept]


def _listing(items: Sequence[str]) -> str:
    return ", ".join(items[:_MAX_LISTED]) + (" and more" if len(items) > _MAX_LISTED else "")
