"""Matches the phrases of one command with the table, or raises the question that stops it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.stacking import stack_under
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_reasoning.backends.embedded.recognition import Recogniser
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.places import whereabouts
from edge_vla_reasoning.grounding.selection import Selector
from edge_vla_reasoning.interpreters.grammar.commands import Description
from edge_vla_reasoning.interpreters.grammar.tokens import not_understood
from edge_vla_reasoning.task_planning.conversations import Question, Slot

Bindings = Mapping[Slot, tuple[int, ...]]

_MAX_LISTED = 16
_LINK_WORDS = {
    "from": "in or on",
    "coloured_like": "of the colour of",
    "left_of": "left of",
    "right_of": "right of",
}


class WhichOneError(EdgeVlaError):
    """Several things fit, and ``question`` holds what is needed to go on with the answer."""

    def __init__(self, message: str, question: Question) -> None:
        super().__init__(ErrorCode.AMBIGUOUS, message)
        self.question = question


class MissingError(EdgeVlaError):
    """Nothing in view fits ``wanted``."""

    def __init__(self, message: str, wanted: Description) -> None:
        super().__init__(ErrorCode.NOT_FOUND, message)
        self.wanted = wanted


@dataclass(frozen=True)
class Past:
    """What the commands before this one leave for it to refer to.

    Attributes:
        first: The table before the first move, with what has been uncovered since.
        it: What "it" or "them" would mean.
        there: What "there" would mean: the last target, or what a thing was taken from.
        was_cleared: The last command took things off that.
        steps: Those that they took.
        named: The thing that each of their phrases meant.
    """

    first: Scene
    it: tuple[int, ...]
    there: int = NO_ENTITY
    was_cleared: bool = False
    steps: tuple[Step, ...] = ()
    named: Mapping[Description, int] = field(default_factory=dict)


class Matcher:
    """Lives for one command.

    Attributes:
        bound: What each phrase that was matched stands for.
        meant: The phrase in each slot that stands for a single thing.
    """

    def __init__(
        self,
        scene: Scene,
        recogniser: Recogniser,
        settings: EmbeddedSettings,
        question: Question,
        past: Past,
        basis: Scene | None = None,
        judged: frozenset[int] | None = None,
    ) -> None:
        """``question`` has the commands and answers so far.

        ``basis`` is the table that the words describe, if that is not ``scene``. ``judged`` are the
        things that were in full view when a set in the answers was chosen. Others may yet join it.
        """
        self.scene, self.recogniser, self.past = scene, recogniser, past
        self.selector = Selector(scene, recogniser, settings)
        self.bound: dict[Slot, tuple[int, ...]] = {}
        self.meant: dict[Slot, Description] = {}
        self._question, self._answers, self._judged = question, question.answers, judged
        self._views = [basis or scene, past.first]
        self._settings = settings
        self.is_only_command = len(question.commands) == 1

    def things(self, wanted: Description, slot: Slot, *, to_lift: bool) -> list[Entity]:
        """Everything that the words may mean, which is at least one thing."""
        if wanted.is_pronoun or slot in self._answers:
            found = self._present(self._answers.get(slot, self.past.it))
            if wanted.text == "them" and len(found) == 1 and to_lift and slot not in self._answers:
                found = self._with_its_fellows(found[0])
            if (
                self._judged is not None
                and wanted.several
                and not (wanted.rankings or wanted.count)
            ):
                return self._with_newcomers(wanted, found, to_lift)
            if not found and wanted.is_pronoun:
                raise not_understood('I do not know what "it" is.')
        else:
            found = self._select(wanted, to_lift)
        if not found:
            raise self.not_found(wanted)
        return found

    def targets(self, link: str, wanted: Description, slot: Slot) -> list[Entity]:
        """In "into the box", the box is a container if the table has one."""
        if slot not in self._answers:
            there = self.scene.find(self.past.there)
            if wanted.is_pronoun and there:
                is_into = link == "in" and there.is_hollow
                # Left of a thing that has just been put right of another is that other's place.
                last = self.past.steps[-1].relation if self.past.steps else None
                flanks = last is not None and {link, last.value} == {"left_of", "right_of"}
                if (
                    is_into
                    or flanks
                    or wanted.text == "there"
                    or (self.past.was_cleared and link == "on")
                ):
                    return [there]
            if wanted.form == "box" and wanted.only_form:
                closed = any(solid_of(entity) == "box" for entity in self.scene.entities)
                hollow = [e for e in self.scene.entities if e.is_hollow]
                among = hollow if link == "in" or (link == "to" and not closed) else []
                if found := self.selector.select(replace(wanted, form="container"), among):
                    return found
            if same := self.scene.find(self.past.named.get(wanted, NO_ENTITY)):
                return [same]
        return self.things(wanted, slot, to_lift=False)

    def one(self, wanted: Description, found: Sequence[Entity], slot: Slot) -> Entity:
        if len(found) > 1 and not wanted.any_will_do:
            raise self.ask(f'{len(found)} things match "{spell(wanted)}"', slot, found)
        self.bound[slot], self.meant[slot] = (found[0].id,), wanted
        return found[0]

    def all_of(self, wanted: Description, found: Sequence[Entity], slot: Slot) -> list[Entity]:
        """As many as the words ask for."""
        if not (wanted.several or wanted.is_pronoun or slot in self._answers):
            return [self.one(wanted, found, slot)]
        if wanted.count and len(found) != wanted.count and slot not in self._answers:
            code = ErrorCode.NOT_FOUND if len(found) < wanted.count else ErrorCode.UNSUPPORTED
            raise EdgeVlaError(
                code, f'I see {len(found)} for "{wanted.text}". Say "all", or name each one.'
            )
        self.bound[slot] = tuple(each.id for each in found)
        if len(found) == 1 and not wanted.several:
            self.meant[slot] = wanted
        return list(found)

    def name(self, wanted: Description | None, entity: Entity) -> str:
        if wanted is None or wanted.is_pronoun or wanted.several or wanted.matching:
            return self.recogniser.plain_label(entity)
        return wanted.text

    def ask(self, lead: str, slot: Slot, options: Sequence[Entity]) -> WhichOneError:
        placed = whereabouts(options, self.scene)
        listed = [f"the {self.recogniser.label(entity)} {where}" for entity, where in placed]
        question = replace(self._question, slot=slot, option_ids=tuple(e.id for e, _ in placed))
        return WhichOneError(f"{lead}: {_listing(listed)}. Which one do you mean?", question)

    def not_found(self, wanted: Description) -> MissingError:
        name = f'"{spell(wanted)}"'
        if wanted.number is not None and str(wanted.number) not in wanted.text.split():
            name += f" ({float(wanted.number):g})"
        labels = Counter(map(self.recogniser.label, self.scene.entities[: 2 * _MAX_LISTED]))
        listed = [label + (f" ({count})" if count > 1 else "") for label, count in labels.items()]
        there = f"I see what looks like: {_listing(listed)}." if listed else "The table is empty."
        return MissingError(f"I cannot find {name}. {there}", wanted)

    def _with_its_fellows(self, last: Entity) -> list[Entity]:
        """What "them" means after single moves: the stack that was made, or all that was moved."""
        if len(stack := stack_under(last, self.scene)) > 1:
            return stack
        moved = (step.object_id for step in self.past.steps if step.task is Task.PLACE)
        return self._present(list(dict.fromkeys([*moved, last.id])))

    def _present(self, ids: Sequence[int]) -> list[Entity]:
        return [entity for entity in map(self.scene.find, ids) if entity]

    def _select(self, wanted: Description, to_lift: bool) -> list[Entity]:
        """On the table as it is, or else as it was: "the cube on the mat" may have been moved."""
        for excluded in wanted.excluded if wanted.several else ():
            # A thing that is to be spared must not be moved for want of being recognised.
            is_named = excluded.name and not excluded.only_form
            if (is_named or not excluded.several) and not self.selector.select(
                excluded, self.scene.entities
            ):
                raise self.not_found(excluded)
        moved = self._dealt_with(wanted)
        # "The left cube" does not become another one because the first has been moved.
        by_side = any(each.order in ("left", "right") for each in wanted.rankings)
        spares = wanted.is_rest or (by_side and self._views[0] is self.scene)
        for view in self._views if wanted.depends_on_place else self._views[:1]:
            selector = Selector(view, self.recogniser, self._settings)
            unmoved = [each for each in view.entities if each.id not in moved]
            for among in [unmoved, view.entities] if spares and moved else [view.entities]:
                if found := self._present(
                    [each.id for each in selector.select(wanted, among, to_lift=to_lift)]
                ):
                    return found
                if wanted.is_rest and wanted.several:
                    break
        return []

    def _dealt_with(self, wanted: Description) -> set[int]:
        """What earlier commands moved. "The other one" is none of their targets either."""
        targets = {step.target_id for step in self.past.steps if wanted.is_rest}
        return targets | {step.object_id for step in self.past.steps}

    def _with_newcomers(
        self, wanted: Description, members: list[Entity], to_lift: bool
    ) -> list[Entity]:
        assert self._judged is not None
        earlier = self._dealt_with(wanted) if wanted.is_rest else set()
        if all(each.id in self._judged for each in self.scene.entities):
            return members
        fitting = self.selector.select(wanted, self.scene.entities, to_lift=to_lift)
        kept = [e for e in members if e.id in self._judged or e in fitting or wanted.anchors]
        return kept + [e for e in fitting if e.id not in self._judged | earlier and e not in kept]


def spell(wanted: Description) -> str:
    anchors = [
        f" {_LINK_WORDS.get(anchor.link, anchor.link)} the {spell(anchor.landmark)}"
        for anchor in wanted.anchors
    ]
    return "".join([wanted.text, *anchors, *(f", not {spell(each)}" for each in wanted.excluded)])


def _listing(items: Sequence[str]) -> str:
    return ", ".join(items[:_MAX_LISTED]) + (" and more" if len(items) > _MAX_LISTED else "")
