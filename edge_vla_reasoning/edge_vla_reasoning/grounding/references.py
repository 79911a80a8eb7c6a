"""Resolves the noun phrases of one command to entities, in the context of the whole instruction.

On top of the `Grounder`, this handles pronouns, the user's replies to earlier questions, and things
that earlier commands have moved. A phrase with no match, or too many, raises an error.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.stacking import stack_under
from edge_vla_common.scene_analysis.surfaces import surfaces_called
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.grounder import Grounder, entities_with
from edge_vla_reasoning.grounding.locating import container_of
from edge_vla_reasoning.grounding.look_alikes import require_confirmation
from edge_vla_reasoning.grounding.near_matches import possible_exception
from edge_vla_reasoning.grounding.phrasing import full_text, whereabouts, with_sizes
from edge_vla_reasoning.grounding.progress import Progress, Slot, is_interchangeable
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.surfaces import only_a_place, surfaces_meant
from edge_vla_reasoning.refusals import not_understood

_MAX_LISTED = 16  # Entities in one message.


@dataclass(frozen=True, kw_only=True)
class SlotQuestion:
    """Asks which ``count`` of the options fill ``slot``. ``progress`` is how far planning got."""

    option_ids: tuple[int, ...]
    progress: Progress
    slot: Slot
    count: int = 1
    reached: Progress | None = None  # How far execution had got.


class WhichOneError(EdgeVlaError):
    """Ends a goal with ``AMBIGUOUS``. The dialogue keeps ``question`` for the user's reply."""

    def __init__(self, message: str, question: SlotQuestion) -> None:
        super().__init__(ErrorCode.AMBIGUOUS, message)
        self.question = question


class NoMatchError(EdgeVlaError):
    """No entity in view fits ``wanted``."""

    def __init__(self, message: str, wanted: Description) -> None:
        super().__init__(ErrorCode.NOT_FOUND, message)
        self.wanted = wanted


class ReferenceResolver:
    """Resolves the phrases of one command, and records what each one stands for."""

    def __init__(
        self, scene: Scene, recogniser: Recogniser, progress: Progress, described: Scene
    ) -> None:
        """The command runs in ``scene``, but its words refer to the earlier scene ``described``."""
        self.scene, self.recogniser, self.progress = scene, recogniser, progress
        self.history, self._bindings = progress.history, dict(progress.bindings)
        self._described_scene = described
        self._pronouns = progress.pronouns
        self.grounder = Grounder(scene, recogniser, pronouns=self._pronouns)
        self.resolved: dict[Slot, tuple[int, ...]] = {}  # The bindings made here.
        self.singular: dict[Slot, Description] = {}  # The phrases that mean exactly one entity.

    def candidates(
        self, wanted: Description, slot: Slot, *, to_lift: bool, as_container: bool = False
    ) -> list[Entity]:
        """Every entity that the phrase may mean. There is at least one, or an error is raised."""
        if wanted.pronoun or slot in self._bindings:
            found = entities_with(self.scene, self._bindings.get(slot, ()))
            if slot not in self._bindings:
                found = self._referents(wanted, to_lift)
            is_open_set = wanted.several and not (wanted.rankings or wanted.count or wanted.pronoun)
            if is_open_set and self.progress.remaining is not None:  # The command is under way.
                return self._with_confirmed(wanted, self._updated_set(wanted, found, to_lift))
            if not found and wanted.pronoun:
                raise _unknown(wanted)
        else:
            found = self._select(wanted, to_lift, as_container)
            found = self._in_context(wanted, self._without_possible_exceptions(wanted, found), slot)
        if not (found := self._with_confirmed(wanted, found)):
            if doubt := self.grounder.in_doubt(wanted, self.scene.entities, to_lift=to_lift):
                raise self.ask(doubt[0], slot, doubt[1])
            raise self.not_found(wanted)
        return found

    def matches(self, wanted: Description, *, to_lift: bool, or_none: bool = False) -> list[Entity]:
        """Every entity that the robot may choose from for a phrase such as "two cubes"."""
        if wanted.pronoun:
            found = self._referents(wanted, to_lift)
        else:
            found = self._select(wanted, to_lift, False)
            if not found and wanted.several and wanted.name:  # A plain set has no cups or bowls.
                found = self._select(replace(wanted, several=False), to_lift, False)
            found = [
                each
                for each in self._with_confirmed(wanted, found)
                if not possible_exception(wanted, each, self.scene, self.recogniser)
            ]
        found = [each for each in found if each.id not in self.progress.background.rejected]
        if not (found or or_none):
            raise self.not_found(wanted)
        return [each for each in found if each.is_solid or wanted.name or not to_lift] or found

    def is_put_away(self, wanted: Description, entity: Entity) -> bool:
        """Whether "the rest" omits the entity, as it is in a container that is not drawn from."""
        is_everything_else = not (wanted.has_noun or wanted.article or wanted.noun_omitted)
        if not (wanted.is_rest and wanted.several) or wanted.anchors or is_everything_else:
            return False
        before = entities_with(
            self.history.initial_scene, (e.object_id for e in self.history.steps)
        )
        sources = self.progress.background.sources | {each.support_id for each in before}
        container = container_of(entity, self.scene)
        return container is not None and container.id not in sources

    def named_by_later_lines(self) -> set[int]:
        """What the rest of the clause singles out: "the cubes in A and the big one in B"."""
        progress, named = self.progress, set[int]()
        grounder = Grounder(self._described_scene, self.recogniser, takes_look_alikes=True)
        for index, command in enumerate(
            progress.commands[progress.index + 1 :], progress.index + 1
        ):
            if not (command.is_joined and command.readings and command.task is Task.PLACE):
                break
            wanted = command.things[0]
            if wanted.several or wanted.any_will_do or wanted.pronoun or wanted.is_rest:
                continue
            ids = self._bindings.get(Slot(index, 0, "object"), ())
            with suppress(EdgeVlaError):  # It is reported when that command is planned.
                among = self._described_scene.entities
                ids = ids or tuple(e.id for e in grounder.select(wanted, among, to_lift=True))
            named.update(ids if len(ids) == 1 else ())
        return named

    def is_bound(self, slot: Slot) -> bool:
        return slot in self._bindings

    def narrow(self, slot: Slot, found: Sequence[Entity]) -> None:
        """Limit a slot's candidates to these."""
        self._bindings[slot] = tuple(each.id for each in found)

    def pin(self, slot: Slot, ids: Sequence[int]) -> list[Entity]:
        """Bind a slot to these ids, and return those of the entities that are in the scene."""
        self._bindings[slot] = self.resolved[slot] = tuple(ids)
        return entities_with(self.scene, ids)

    def target_candidates(self, relation: str, wanted: Description, slot: Slot) -> list[Entity]:
        """Like `candidates`, with the rules that apply only to the target of a placement."""
        if slot not in self._bindings:
            there = self.scene.find(self.history.there)
            if wanted.pronoun and there and self._means_last_target(relation, wanted, there):
                return [there]
            if same := self.scene.find(self.history.ranked.get(wanted, NO_ENTITY)):
                return [same]
        # "To the box" means an open box only if there is no closed one.
        may_be_closed = wanted.form == "box" and "box" in map(solid_of, self.scene.entities)
        is_into = relation == "in" or (relation == "to" and not may_be_closed)
        return self.candidates(wanted, slot, to_lift=False, as_container=is_into)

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
        is_miscounted = wanted.count not in (0, len(found)) and slot not in self._bindings
        if is_miscounted and wanted.excluded:  # "Both boxes except the M8" counts the M8.
            whole = self.grounder.select(replace(wanted, excluded=()), self.scene.entities)
            is_miscounted = len(whole) != wanted.count
        if is_miscounted:
            name = f'"{full_text(wanted)}"'
            if len(found) > wanted.count:
                raise self.ask(f"{len(found)} things match {name}", slot, found, count=wanted.count)
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND, f"I need {wanted.count} for {name}, but see only {len(found)}."
            )
        self.resolved[slot] = tuple(each.id for each in found)
        if len(found) == 1 and not wanted.several:
            self.singular[slot] = wanted
        return list(found)

    def ask(
        self,
        lead: str,
        slot: Slot,
        options: Sequence[Entity],
        reached: Progress | None = None,
        *,
        count: int = 1,
    ) -> WhichOneError:
        """The question that starts with ``lead`` and lists the options with their positions."""
        located = whereabouts(options, self.scene)
        entities = [entity for entity, _ in located]
        labels = with_sizes(entities, list(map(self.recogniser.label, entities)), self.scene)
        listed = [f"the {label} {where}" for label, (_, where) in zip(labels, located, strict=True)]
        ids = tuple(entity.id for entity, _ in located)
        question = SlotQuestion(
            option_ids=ids, progress=self.progress, slot=slot, count=count, reached=reached
        )
        which = "one" if count == 1 else count
        return WhichOneError(f"{lead}: {_listing(listed)}. Which {which} do you mean?", question)

    def not_found(self, wanted: Description) -> NoMatchError:
        """The error for a phrase with no match. It lists what is in view."""
        is_named = not wanted.form or surfaces_called(wanted.text, self.scene)
        if is_named and surfaces_meant(wanted, self.scene, self.recogniser.consent):
            raise only_a_place(wanted)
        name = f'"{full_text(wanted)}"'
        if wanted.number is not None and str(wanted.number) not in wanted.text.split():
            name += f" ({float(wanted.number):g})"
        labels = Counter(map(self.recogniser.label, self.scene.entities[: 2 * _MAX_LISTED]))
        listed = [label + (f" ({count})" if count > 1 else "") for label, count in labels.items()]
        in_view = f"I see what looks like: {_listing(listed)}." if listed else "The table is empty."
        return NoMatchError(f"I cannot find {name}. {in_view}", wanted)

    def _referents(self, wanted: Description, to_lift: bool) -> list[Entity]:
        """What a pronoun stands for, within any words that narrow it down: "them in the bin"."""
        found = entities_with(
            self.scene, self._pronouns["them" if wanted.pronoun == "them" else "it"]
        )
        if not found:
            raise _unknown(wanted)
        if wanted.pronoun == "them" and len(found) == 1 and to_lift:
            found = self._group_ending_with(found[0])
        narrowing = replace(wanted, pronoun="", several=not wanted.rankings or wanted.several)
        is_narrowed = narrowing.depends_on_place or wanted.rankings or wanted.excluded
        if not ((is_narrowed or wanted.colours) and all(each.visible_fraction for each in found)):
            return found
        if not (found := self.grounder.select(narrowing, found)):
            raise self.not_found(narrowing)
        return found

    def _in_context(self, wanted: Description, found: list[Entity], slot: Slot) -> list[Entity]:
        """The matches that make sense after the earlier commands and goals."""
        progress = self.progress
        found = [each for each in found if each.id not in progress.background.rejected]
        chosen = {
            each
            for earlier, phrase, ids in progress.phrases_bound()
            if earlier.command < progress.index and is_interchangeable(phrase)
            if wanted.several or (phrase.name, phrase.colours) == (wanted.name, wanted.colours)
            for each in ids
        }
        if slot.role == "object":
            used = {each.id for each in progress.background.delivered}
            found = [each for each in found if each.id not in used] or found
            if wanted.several and not wanted.count and progress.command.task is Task.PLACE:
                found = self._without_those_kept_apart(wanted, found)
            if progress.command.is_joined:  # No thing serves two lines of a list.
                return [each for each in found if each.id not in chosen]
        if wanted.several or wanted.any_will_do or wanted.is_rest:
            return found
        return [each for each in found if each.id in chosen] or found  # "A cube", then "the cube".

    def _without_those_kept_apart(self, wanted: Description, found: list[Entity]) -> list[Entity]:
        """A set without what has been put away, and without what another line is about."""
        free = [each for each in found if not self.is_put_away(wanted, each)]
        if found and not free:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND,
                f'Every match for "{wanted.text}" is in a container, from which I take only if you '
                'say "from" and its name.',
            )
        named = self.named_by_later_lines()
        return [each for each in free if each.id not in named] or free

    def _with_confirmed(self, wanted: Description, found: list[Entity]) -> list[Entity]:
        """The matches, and the doubtful entities that the user has said are in the set."""
        granted = self.recogniser.consent.granted
        confirmed = (e for e in self.scene.entities if membership(wanted, e) in granted)
        return found + [each for each in confirmed if each not in found]

    def _means_last_target(self, relation: str, wanted: Description, there: Entity) -> bool:
        """Whether a target's pronoun is the previous target, and not the object last moved."""
        last = self.history.steps[-1].relation if self.history.steps else None
        # Opposite sides share a target: in "put A right of B, then C left of it", "it" is B.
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
        return entities_with(self.scene, dict.fromkeys([*moved, last.id]))

    def _select(self, wanted: Description, to_lift: bool, as_container: bool) -> list[Entity]:
        """Match in the described scene, or else in the initial one, since things may have moved."""
        for excluded in wanted.excluded if wanted.several else ():
            # Require each exception to match, or the excepted object could be moved by mistake.
            must_match = not excluded.several or (excluded.name and not excluded.only_form)
            if must_match and not self.grounder.select(excluded, self.scene.entities):
                raise self.not_found(excluded)
        handled = self._handled_ids(wanted)
        if not (to_lift or self.history.steps or self.progress.command.task is Task.POINT):
            # As a target, "the other cube" is other than the object, whatever was moved last.
            handled -= {each.id for each in self.scene.entities if each.is_solid}
        # For "the left cube", prefer entities that earlier commands have not moved.
        by_side = any(each.order in ("left", "right") for each in wanted.rankings)
        prefers_unhandled = wanted.is_rest or (by_side and self._described_scene is self.scene)
        scenes = [self._described_scene, self.history.initial_scene]
        for scene in scenes if wanted.depends_on_place else scenes[:1]:
            pools = [scene.entities]
            if prefers_unhandled and handled:
                unhandled = tuple(each for each in scene.entities if each.id not in handled)
                pools = [unhandled] if wanted.is_rest and wanted.several else [unhandled, *pools]
            for among in pools:
                grounder = Grounder(scene, self.recogniser, pronouns=self._pronouns)
                matches = grounder.select(wanted, among, to_lift=to_lift, as_container=as_container)
                if found := entities_with(self.scene, [each.id for each in matches]):
                    return found
        return []

    def _handled_ids(self, wanted: Description) -> set[int]:
        """The entities that earlier commands moved. For "the other one", their targets too."""
        if wanted.is_rest and not self.history.steps:
            return set(self.progress.background.recent)
        targets = {step.target_id for step in self.history.steps if wanted.is_rest}
        return targets | {step.object_id for step in self.history.steps}

    def _updated_set(
        self, wanted: Description, members: list[Entity], to_lift: bool
    ) -> list[Entity]:
        """A set's members, after matching the entities that have come into full view since."""
        examined = self.progress.examined
        if all(each.id in examined for each in self.scene.entities):
            return members
        decided_ids = examined | (self._handled_ids(wanted) if wanted.is_rest else set())
        matches = self.grounder.select(wanted, self.scene.entities, to_lift=to_lift)
        kept = [e for e in members if e.id in examined or e in matches or wanted.anchors]
        decided_ids |= self.progress.background.rejected
        added = [e for e in matches if e.id not in decided_ids and e not in kept]
        added = [each for each in added if not self.is_put_away(wanted, each)]
        return kept + self._without_possible_exceptions(wanted, added)

    def _without_possible_exceptions(
        self, wanted: Description, found: list[Entity]
    ) -> list[Entity]:
        """Omit entities that may be exceptions. `Leftovers` asks the user about them later."""
        if not self.progress.moves_a_set or wanted.count or wanted.rankings:
            return found
        return [e for e in found if not possible_exception(wanted, e, self.scene, self.recogniser)]


def membership(wanted: Description, entity: Entity) -> tuple[str, str, int]:
    """The permission to treat an entity as a member of a set."""
    return "member", full_text(wanted), entity.id


def ask_about_look_alikes(
    wanted: Description,
    scene: Scene,
    recogniser: Recogniser,
    pronouns: Mapping[str, Sequence[int]] | None = None,
) -> None:
    """Raise ``NEEDS_CONFIRMATION`` if a phrase with no match would have one among look-alikes."""
    grounder = Grounder(scene, recogniser, pronouns=pronouns, takes_look_alikes=True)
    if look_alikes := grounder.look_alikes_behind(grounder.select(wanted, scene.entities)):
        require_confirmation(look_alikes, recogniser.consent)


def _unknown(pronoun: Description) -> EdgeVlaError:
    return not_understood(f'I do not know what "{pronoun.pronoun}" is.')


def _listing(items: Sequence[str]) -> str:
    return ", ".join(items[:_MAX_LISTED]) + (" and more" if len(items) > _MAX_LISTED else "")
