"""Checks that no member of a set such as "all the cubes" is left behind when the goal ends.

An entity that did not match may still be a member, be several touching members, or hide one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from edge_vla_common.scene_analysis.flush_cubes import cube_counts, row_length
from edge_vla_common.scene_analysis.stacking import (
    could_hide_unseen,
    entities_on,
    has_gap_below,
    is_side_out_of_sight,
    stack_under,
)
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Entity
from edge_vla_reasoning.grounding.appearance import look_alike
from edge_vla_reasoning.grounding.forms import fits_form, is_rounded, solid_of
from edge_vla_reasoning.grounding.grounder import entities_with
from edge_vla_reasoning.grounding.near_matches import (
    may_have_colour,
    nearly_fits,
    possible_exception,
)
from edge_vla_reasoning.grounding.phrasing import full_text, joined, part_of_image, sentence, tally
from edge_vla_reasoning.grounding.progress import is_interchangeable
from edge_vla_reasoning.grounding.qualities import has_own_noun, with_loose_state
from edge_vla_reasoning.grounding.references import ReferenceResolver, membership
from edge_vla_reasoning.grounding.surfaces import is_riser, narrowed_to_surface
from edge_vla_reasoning.spelling import words_of
from edge_vla_reasoning.task_planning.prohibitions import Prohibitions
from edge_vla_reasoning.wordlists import UNIVERSAL_WORDS

_SAME_SIZE_M = 0.005
_UNCHANGED_SIZE_M = 0.01  # A smaller size change after a lift means it was one piece.
_MIN_LID_M = 0.008  # With less height to spare, nothing that the gripper could lift is a lid.
_WALL_M = 0.001  # Between the corners of a member and the rim of a round cover.
_MIN_CUBE_SIDE_RATIO = 0.75  # Of the smallest member's side. Slimmer rows count as one bar.
_MAX_MOVABLE_CONTAINER_WIDTH_M = 0.11  # A wider container is a destination, not a set member.
_MAX_DISC_WIDTH_M = 0.05  # A flat disc up to this width is a washer or a coin, not a mat.
_HIDDEN_FRACTION = 0.9  # If more of an entity's footprint is covered, its shape is unknown.


@dataclass(frozen=True)
class Doubt:
    """A reason to think that an entity is, or hides, a member of the set ``wanted``.

    Attributes:
        reason: The end of a sentence for the user, such as "may be 2 cubes that touch".
        lift: Whether setting the entity aside would resolve the doubt. If not, the user must.
        is_evident: Whether the evidence is strong enough to lift the entity without asking.
    """

    entity: Entity
    wanted: Description
    reason: str
    lift: bool = False
    is_evident: bool = False

    @property
    def permission(self) -> tuple[str, str, int]:
        return ("lift", "", self.entity.id) if self.lift else membership(self.wanted, self.entity)


class Leftovers:
    """What the current command's sets leave behind, once ``steps`` have been taken."""

    def __init__(self, resolver: ReferenceResolver, steps: Sequence[Step]) -> None:
        self._resolver, self._recogniser = resolver, resolver.recogniser
        self._scene, progress = resolver.scene, resolver.progress
        self._sets = [
            each
            for each in progress.command.things
            if progress.moves_a_set
            and each.several
            and not (each.count or each.rankings or each.pronoun or each.is_card)
            and not is_interchangeable(each)
        ]
        self._prohibitions = Prohibitions(progress.prohibitions, self._scene)
        bound = {each for ids in resolver.resolved.values() for each in ids}
        objects = (ids for slot, ids in resolver.resolved.items() if slot.role == "object")
        ids = [each for group in objects for each in group]
        self._members, self._member_ids = entities_with(self._scene, ids), set(ids)
        # Include the members' initial observations, which measure their size best.
        self._member_samples = self._members + entities_with(progress.history.initial_scene, ids)
        self._targets = entities_with(self._scene, {step.target_id for step in steps})
        moved = {step.object_id for step in (*progress.history.steps, *steps)}
        moved |= progress.background.rejected | {e.id for e in progress.background.delivered}
        if any(each.is_rest for each in self._sets) and not progress.history.steps:
            moved |= progress.background.recent
        moved |= resolver.named_by_later_lines() if self._sets else set()
        accounted_ids = bound | moved | progress.searched | {each.id for each in self._targets}
        self._unaccounted = [
            each
            for each in self._scene.entities
            if each.id not in accounted_ids and not self._is_at_target(each)
        ]

    def doubts(self) -> list[Doubt]:
        """One doubt for each entity that may be or hide a member, and that may be moved."""
        return [each for each in self._all_doubts if not self._is_forbidden(each)]

    def unexamined(self) -> list[str]:
        """A sentence for each likely member that stays, since nothing else was to be moved."""
        return [
            f"{sentence(f'{self._located(each.entity)} {each.reason}')} You said not to move it."
            for each in self._all_doubts
            if each.is_evident
            and self._is_forbidden(each)
            and not self._prohibitions.protecting(each.entity)
        ]

    def _is_forbidden(self, doubt: Doubt) -> bool:
        if doubt.lift:
            return bool(self._prohibitions.against_lifting(doubt.entity))
        return bool(self._prohibitions.against_including(doubt.entity, doubt.wanted))

    @cached_property
    def _all_doubts(self) -> list[Doubt]:
        found: dict[Entity, Doubt] = {}
        for wanted in self._sets:
            for entity in self._candidates_for(wanted):
                if not entity.is_flat and (doubt := next(self._doubts(wanted, entity), None)):
                    found.setdefault(doubt.entity, doubt)
        searched = self._resolver.progress.searched
        return [doubt for doubt in found.values() if doubt.entity.id not in searched]

    def too_flat(self) -> list[str]:
        """A sentence for each small disc that "everything" includes, but is too flat to grip."""
        discs = {
            entity: self._recogniser.main_colour(entity)
            for wanted in self._sets
            if not wanted.has_noun
            for entity in self._candidates_for(wanted)
            if entity.is_flat
            and entity.size_m.max() <= _MAX_DISC_WIDTH_M
            and is_rounded(entity)
            and may_have_colour(wanted, entity, self._recogniser)
        }
        return [
            f"The {colour} disc {part_of_image(entity, self._scene)} is too flat to grip, so it "
            "stays where it is."
            for entity, colour in discs.items()
        ]

    def unchecked(self) -> list[str]:
        """Sentences about unmoved entities that could be or hide a member without any evidence."""
        # An exception can hide a member too, so only anchors narrow the search.
        anchored = (self._candidates_for(replace(each, excluded=())) for each in self._sets)
        staying = dict.fromkeys(entity for each in anchored for entity in each)
        covers = [
            self._located(entity)
            for entity in staying
            if any(could_hide_unseen(entity, e, self._scene) for e in self._member_samples)
        ]
        spared = (each for each in self._all_doubts if each.lift and self._is_forbidden(each))
        covers = list(dict.fromkeys([*covers, *(self._located(each.entity) for each in spared)]))
        alike = [self._located(each) for each in staying if self._prohibitions.is_look_alike(each)]
        wants_cubes = any(each.form == "cube" for each in self._sets)
        bars = [self._located(each) for each in staying if wants_cubes and self._is_slim_bar(each)]
        return [
            *self._not_counted(),
            *([f"I did not look under {joined(covers)}."] if covers else []),
            *(f"I took {each} for one piece." for each in bars),
            *(
                [f"I left {joined(alike)}, which may be what you said not to move."]
                if alike
                else []
            ),
        ]

    def _not_counted(self) -> Iterator[str]:
        """Sentences about what fits a set's noun in a wider sense than was taken."""
        for wanted in self._sets:
            others = [e for e in self._unaccounted if self._resolver.is_put_away(wanted, e)]
            if put_away := [e for e in others if e.is_solid and self._looks_like(wanted, e)]:
                yield f"I left {self._tally(put_away)} that had been put in a container."
            if not wanted.has_noun and (risers := list(filter(is_riser, self._unaccounted))):
                yield f"I took {self._tally(risers)} for furniture."
            others = [e for e in self._candidates_for(wanted) if self._is_other_kind(wanted, e)]
            if others:
                yield f'I did not count {self._tally(others)} among "{wanted.text}".'

    def _is_other_kind(self, wanted: Description, entity: Entity) -> bool:
        """Whether it is a washer beside ordinary cylinders, or a bar or a cube beside boxes."""
        return (
            has_own_noun(wanted, entity)
            and fits_form(entity, wanted.form)
            and may_have_colour(wanted, entity, self._recogniser)
            and not all(has_own_noun(wanted, each) for each in self._member_samples)
        )

    def _has_clear_twin(self, wanted: Description, entity: Entity) -> bool:
        """Whether its shape is in doubt only through noise, since its twin clearly has another."""
        is_whole_shape = wanted.only_form and solid_of(entity) not in ("", wanted.form)
        return is_whole_shape and any(
            solid_of(each) == solid_of(entity)
            and look_alike(each, entity)
            and not nearly_fits(wanted, each, self._scene, self._recogniser)
            for each in self._unaccounted
        )

    def _tally(self, entities: Sequence[Entity]) -> str:
        return tally([self._recogniser.label(each, plain=True) for each in entities])

    def lifted_in_vain(self) -> Entity | None:
        """A non-member whose lifting revealed no member, at its pose before the lift."""
        for before in self._resolver.progress.tried:
            current = self._scene.find(before.id)
            if current and self._member_ids.isdisjoint((before.id, before.support_id)):
                change_m = np.abs(np.sort(current.size_m) - np.sort(before.size_m)).max()
                if change_m < _UNCHANGED_SIZE_M:
                    return before
        return None

    def ask(self, doubts: Sequence[Doubt]) -> None:
        """End the goal with a question about the doubts, unless the user has answered it."""
        groups: dict[tuple[str, str, bool], list[Entity]] = {}
        for doubt in doubts:
            label = self._recogniser.label(doubt.entity, plain=True)
            groups.setdefault((label, doubt.reason, doubt.lift), []).append(doubt.entity)
        sentences, offers = [], []
        for (label, reason, lift), entities in groups.items():
            name = self._tally(entities) if entities[1:] else label
            subject = f"each of {name}" if entities[1:] else self._located(entities[0])
            sentences.append(sentence(f"{subject} {reason}"))
            offers.append(f"look under the {name}" if lift else f"move the {name} too")
        question = " ".join([*sentences, f"Should I {joined(list(dict.fromkeys(offers)))}?"])
        self._recogniser.consent.require((each.permission for each in doubts), question)

    def _located(self, entity: Entity) -> str:
        label = self._recogniser.label(entity, plain=True)
        return f"the {label} {part_of_image(entity, self._scene)}"

    def _is_at_target(self, entity: Entity) -> bool:
        stack = stack_under(entity, self._scene)
        return any(each.support_id == target.id for each in stack for target in self._targets)

    def _candidates_for(self, wanted: Description) -> list[Entity]:
        """The unaccounted entities that fit the set's anchors and exclusions."""
        wanted, grounder = with_loose_state(wanted), self._resolver.grounder
        among = [e for e in self._unaccounted if not self._resolver.is_put_away(wanted, e)]
        among = list(narrowed_to_surface(wanted, among, self._scene, to_lift=True)[1])
        if among and any(each.rankings for each in wanted.excluded):
            # Ranks change as things move. A clear match that was not taken is such an exception.
            clear = grounder.select(replace(wanted, excluded=()), self._scene.entities)
            among = [
                each
                for each in among
                if each not in clear
                or possible_exception(wanted, each, self._scene, self._recogniser)
            ]
        location_only = Description(
            text=wanted.text,
            several=True,
            anchors=wanted.anchors,
            regions=wanted.regions,
            states=wanted.states,
            excluded=tuple(each for each in wanted.excluded if not each.rankings),
        )
        if not (among and (location_only.depends_on_place or location_only.excluded)):
            return among
        allowed = grounder.select(location_only, self._scene.entities)
        return [each for each in among if each in allowed]

    def _doubts(self, wanted: Description, entity: Entity) -> Iterator[Doubt]:
        """The doubts about one entity, the strongest first."""
        a_match = f'a match for "{full_text(wanted)}"'
        if entity.is_hollow:
            if self._is_movable_container(entity) and self._looks_like(wanted, entity):
                yield Doubt(entity, wanted, f"is a container, but may be {a_match}")
            return
        excepted = possible_exception(wanted, entity, self._scene, self._recogniser)
        is_excepted = any(  # "Except the cylinders" surely leaves a washer.
            has_own_noun(each, entity) and fits_form(entity, each.form) and not each.colours
            for each in wanted.excluded
        )
        if excepted and not is_excepted and self._looks_like(wanted, entity):
            yield Doubt(entity, wanted, f'may be one of the exceptions, "{full_text(excepted)}"')
        # Do not lift for a set with an anchor ("on the mat"): moved entities no longer satisfy it.
        may_lift = not wanted.anchors
        hides = f"may hide {a_match}"
        if may_lift and could_be_hidden(wanted) and has_gap_below(entity, self._scene):
            yield Doubt(entity, wanted, hides, lift=True, is_evident=True)
        if may_have_colour(wanted, entity, self._recogniser):
            if cover := self._hiding_cover(entity):
                yield Doubt(cover, wanted, hides, lift=True, is_evident=cover in self._unaccounted)
            if not len(entity.points_m):
                yield Doubt(entity, wanted, f"gives no depth, so it may be {a_match}")
            yield from self._flush_cube_doubts(wanted, entity, may_lift)
            is_near_match = nearly_fits(wanted, entity, self._scene, self._recogniser)
            if is_near_match and not (
                self._is_other_kind(wanted, entity) or self._has_clear_twin(wanted, entity)
            ):
                yield Doubt(entity, wanted, f"may be {a_match}")
        must_be_sure = may_lift and self._demands_every_member(wanted)
        if must_be_sure and any(
            could_hide_unseen(entity, e, self._scene)
            and _has_room_to_spare(entity, e)
            and is_side_out_of_sight(entity, e.height_m, self._scene)
            for e in self._member_samples
        ):
            yield Doubt(entity, wanted, f"{hides}, and I cannot see under it", lift=True)

    def _demands_every_member(self, wanted: Description) -> bool:
        """Whether a member that nobody sees would spoil the goal. It would not spoil a row."""
        goal = self._resolver.progress.command.arrangement
        says_all = not UNIVERSAL_WORDS.isdisjoint(words_of(f"{wanted.article} {wanted.text}"))
        return says_all or not (goal and goal.kind in ("row", "stack") and wanted.has_noun)

    def _flush_cube_doubts(
        self, wanted: Description, entity: Entity, may_lift: bool
    ) -> Iterator[Doubt]:
        """Yield a doubt if the entity may be several touching cubes that were segmented as one.

        The robot lifts it without asking only if a known member has the size of one such cube.
        """
        counts = cube_counts(entity)
        if prod(counts) == 1 or solid_of(entity) == "cylinder" or self._is_slim_bar(entity):
            return
        sides_m = entity.size_m / counts
        same_size_members = [
            e for e in self._member_samples if np.abs(e.size_m - sides_m).max() < _SAME_SIZE_M
        ]
        colour_of = self._recogniser.main_colour
        if (wanted.form == "cube" and wanted.only_form) or (
            colour_of(entity) in map(colour_of, same_size_members)
        ):
            can_try = (
                may_lift and bool(same_size_members) and counts[0] * counts[1] == row_length(entity)
            )
            reason = f"may be {prod(counts)} cubes that touch"
            yield Doubt(entity, wanted, reason, lift=can_try, is_evident=can_try)

    def _is_slim_bar(self, entity: Entity) -> bool:
        """Whether the entity measures as three or more cubes, each far smaller than any member."""
        smallest_m = min((each.size_m.min() for each in self._member_samples), default=0.0)
        is_slim = entity.size_m.min() < _MIN_CUBE_SIDE_RATIO * smallest_m
        across, along = sorted(cube_counts(entity)[:2])
        return bool(is_slim and across == 1 and along > 2)

    def _looks_like(self, wanted: Description, entity: Entity) -> bool:
        appearance = replace(wanted, anchors=(), excluded=())
        return (
            entity in self._recogniser.match(appearance, self._scene.entities, self._scene).entities
        )

    def _is_movable_container(self, container: Entity) -> bool:
        """Whether a container is as small as a cup, or would fit into the target."""
        if self._resolver.progress.command.arrangement:  # An arrangement never moves containers.
            return False
        return bool(container.size_m[:2].min() < _MAX_MOVABLE_CONTAINER_WIDTH_M) or any(
            target.is_hollow and container.outline.area < 0.5 * target.outline.area
            for target in self._targets
        )

    def _hiding_cover(self, entity: Entity) -> Entity | None:
        """A non-member that lies on the entity and hides its shape, or None."""
        hidden_m2 = _HIDDEN_FRACTION * entity.outline.area
        return next(
            (
                cover
                for cover in entities_on(entity, self._scene)
                if cover not in self._members
                and cover.outline.buffer(_SAME_SIZE_M).intersection(entity.outline).area > hidden_m2
            ),
            None,
        )


def _has_room_to_spare(cover: Entity, member: Entity) -> bool:
    """Whether the member fits under the cover without the help of any measuring tolerance."""
    has_corners_out = (
        is_rounded(cover)
        and not is_rounded(member)
        and np.hypot(*member.size_m[:2]) + 2 * _WALL_M > cover.size_m[:2].max()
    )
    return cover.height_m - member.height_m >= _MIN_LID_M and not has_corners_out


def could_be_hidden(wanted: Description) -> bool:
    """Whether the named entity could be hidden: it is a solid, or is said to be under something."""
    if wanted.shows_symbol or wanted.is_card or wanted.is_mat or wanted.form == "container":
        return False
    return bool(wanted.form or not wanted.name or named_covers(wanted))


def named_covers(wanted: Description) -> list[Description]:
    """The landmarks that the user says ``wanted`` is under."""
    return [anchor.landmark for anchor in wanted.anchors if anchor.relation in ("below", "under")]
