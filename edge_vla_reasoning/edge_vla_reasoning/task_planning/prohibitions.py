"""Finds the entities that an instruction's prohibitions speak of, and says what they forbid."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis.stacking import entities_on
from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Prohibition
from edge_vla_reasoning.grounding.forms import nearly_fits_form, solid_of
from edge_vla_reasoning.grounding.grounder import Grounder, entities_with
from edge_vla_reasoning.grounding.near_matches import may_have_colour, nearly_fits
from edge_vla_reasoning.grounding.progress import GroundedProhibition, Mention, Progress, phrases_of
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.surfaces import surfaces_meant
from edge_vla_reasoning.refusals import not_understood
from edge_vla_reasoning.wordlists import is_broad, singulars

SUPPORT_RELATIONS = ("to", "on", "above", "in", "from")
"""The relations of placements and anchors that mean on or in."""
_NEAR_M = 0.12


def ungrounded(prohibition: Prohibition) -> GroundedProhibition:
    """The prohibition before its first observation."""
    things, place = prohibition.things, prohibition.place
    # In "do not put it there", the pronoun is whatever is moved.
    is_anything = things is None or bool(place and things.pronoun)
    landmarks = filter(None, [place.landmark, place.second_landmark] if place else [])
    return GroundedProhibition(
        prohibition,
        Mention(things) if things and not is_anything else None,
        tuple(map(Mention, landmarks)),
    )


def violation(prohibition: Prohibition, action: str) -> EdgeVlaError:
    """The refusal of an order that needs an ``action``, such as 'move "the ball"'."""
    return EdgeVlaError(
        ErrorCode.PROHIBITED, f'I would have to {action}, but you said "{prohibition.text}".'
    )


def supports_of(entity: Entity, scene: Scene) -> list[Entity]:
    """What the entity rests on or in, directly or not, from the nearest down."""
    found = [entity]
    while (below := scene.find(found[-1].support_id)) and below not in found:
        found.append(below)
    return found[1:]


def spares_named_things(ban: GroundedProhibition) -> bool:
    """Whether it protects only what the commands do not name: "do not move anything else"."""
    protects = ban.prohibition.action in ("move", "touch")
    return protects and (ban.things is None or ban.things.wanted.is_rest)


@dataclass(frozen=True)
class Prohibitions:
    """Lets the task planner avoid what is forbidden. `validation` has the last word."""

    bans: Sequence[GroundedProhibition]
    scene: Scene

    def protecting(self, entity: Entity) -> Prohibition | None:
        """A prohibition that names the entity as one that must not be moved."""
        return next(
            (ban.prohibition for ban, named in self._named() if named.includes(entity)), None
        )

    def is_look_alike(self, entity: Entity) -> bool:
        """Whether the entity is protected for resembling a thing that a prohibition names."""
        return any(entity.id in named.alike_ids for _, named in self._named())

    def against_including(self, entity: Entity, wanted: Description) -> Prohibition | None:
        """Like `protecting`. A bin not to be touched keeps its contents, unless they are named."""
        bins = [each for each in supports_of(entity, self.scene) if each.is_hollow]
        for ban, named in () if wanted.anchors or wanted.pronoun else self._named():
            if ban.prohibition.action == "touch" and any(map(named.includes, bins)):
                return ban.prohibition
        return self.protecting(entity)

    def against_lifting(self, entity: Entity) -> Prohibition | None:
        """A prohibition against moving an entity that the commands do not name."""
        for ban in filter(spares_named_things, self.bans):
            if ban.things is None or ban.things.includes(entity):
                return ban.prohibition
        return self.protecting(entity)

    def against_uncovering(self, entity: Entity) -> Prohibition | None:
        covers = entities_on(entity, self.scene) if self.bans else ()
        return next(filter(None, map(self.against_lifting, covers)), None)

    def against_placing(
        self, thing: Entity, relation: str, target: Entity | None
    ) -> Prohibition | None:
        """A prohibition against putting the thing in this relation to the target, if it has one."""
        if target is None:
            return None
        is_onto = relation in SUPPORT_RELATIONS
        for ban, named in self._named():
            if is_onto and ban.prohibition.action == "touch" and named.includes(target):
                return ban.prohibition
        for ban in self._places_for(thing):
            assert ban.prohibition.place
            banned, landmark = ban.prohibition.place.relation, ban.landmarks[0]
            if is_onto and banned in SUPPORT_RELATIONS:
                if any(map(landmark.includes, (target, *supports_of(target, self.scene)))):
                    return ban.prohibition
            elif banned == relation and landmark.includes(target):
                return ban.prohibition
        return None

    def is_near_forbidden_place(self, thing: Entity, target: Entity) -> bool:
        """Whether the target stands where the thing must not go, as in "not near the cup"."""
        for ban in self._places_for(thing):
            assert ban.prohibition.place
            landmarks = filter(ban.landmarks[0].includes, self.scene.entities)
            if ban.prohibition.place.relation in ("near", "apart_from") and any(
                target.outline.distance(each.outline) < _NEAR_M for each in landmarks
            ):
                return True
        return False

    def missing_places(self) -> list[Description]:
        """The phrases for what nothing may be put on or in, that match nothing in view."""
        return [
            ban.landmarks[0].wanted
            for ban in self.bans
            if ban.prohibition.place
            and ban.prohibition.place.relation in SUPPORT_RELATIONS
            and not ban.landmarks[0].surfaces
            and not any(map(ban.landmarks[0].includes, self.scene.entities))
        ]

    def _named(self) -> list[tuple[GroundedProhibition, Mention]]:
        return [
            (ban, ban.things)
            for ban in self.bans
            if ban.things and ban.prohibition.action != "place" and not spares_named_things(ban)
        ]

    def _places_for(self, thing: Entity) -> list[GroundedProhibition]:
        return [b for b in self.bans if b.landmarks and (not b.things or b.things.includes(thing))]


class ProhibitionGrounder:
    """Matches the phrases of an instruction's prohibitions in one observed scene."""

    def __init__(self, progress: Progress, scene: Scene, recogniser: Recogniser) -> None:
        self._progress, self._scene, self._recogniser = progress, scene, recogniser
        self._grounder = Grounder(
            scene, recogniser, pronouns=progress.pronouns, takes_look_alikes=True
        )

    def grounded(self) -> tuple[GroundedProhibition, ...]:
        """The prohibitions, with the matches among entities that have come into view added."""
        return tuple(
            replace(
                ban,
                things=ban.things and self._updated(ban.things),
                landmarks=tuple(map(self._updated, ban.landmarks)),
            )
            for ban in self._progress.prohibitions
        )

    def _updated(self, mention: Mention) -> Mention:
        scene, wanted = self._scene, replace(mention.wanted, is_rest=False)
        if surfaces := surfaces_meant(wanted, scene, self._recogniser.consent):
            return Mention(
                mention.wanted, frozenset(), surfaces=frozenset(e.name for e in surfaces)
            )
        is_new = mention.ids is None
        if not is_new and self._progress.has_begun and mention.examined >= _ids(scene.entities):
            return mention
        # A phrase such as "the left cube" keeps the meaning that it had when it was said.
        ids = mention.ids or frozenset()
        if is_new or not wanted.depends_on_place:
            ids |= {each.id for each in self._matches(wanted)}
        is_class = wanted.several or wanted.any_will_do
        others = [each for each in scene.entities if each.id not in ids]
        alike: list[Entity] = []
        if (is_class or not ids) and not (wanted.depends_on_place or wanted.rankings):
            alike = [e for e in others if nearly_fits(wanted, e, scene, self._recogniser)]
            if ids:  # "The M8 box" may be moved though it resembles "the M6 boxes".
                alike = self._not_named(alike, self._distinctive_phrases())
        possible: list[Entity] = []
        if not ids and not (is_class and self._names_an_empty_place(wanted)):
            possible = [each for each in others if self._could_be(wanted, each)]
            possible = self._not_named(possible, self._phrases_with_other_noun(wanted))
        in_view = (e for e in scene.entities if not (e.is_solid and entities_on(e, scene)))
        return Mention(mention.wanted, ids, _ids(alike), _ids(possible), _ids(in_view))

    def _matches(self, wanted: Description) -> list[Entity]:
        if wanted.pronoun:
            if not (found := entities_with(self._scene, self._progress.pronouns[wanted.pronoun])):
                raise not_understood(f'I do not know what "{wanted.text}" is.')
            return found
        found = self._grounder.select(wanted, self._scene.entities)
        if not any(
            each.is_solid or each.is_hollow for each in found
        ):  # A label stands for its bin.
            found += self._grounder.select(wanted, self._scene.entities, as_container=True)
        # Rankings and landmarks single one match out. Otherwise poorer matches are protected too.
        if not (wanted.rankings or wanted.anchors or wanted.excluded):
            found = [*found, *self._grounder.select_all(wanted, self._scene.entities)]
        return found

    def _names_an_empty_place(self, wanted: Description) -> bool:
        """Whether a phrase such as "anything in the bin" has no match since nothing is there."""
        located = Description(
            text=wanted.text, several=True, anchors=wanted.anchors, regions=wanted.regions
        )
        return (
            bool(wanted.anchors or wanted.regions)
            and all(self._is_found(each.landmark) for each in wanted.anchors)
            and not self._matches(located)
        )

    def _is_found(self, wanted: Description) -> bool:
        consent = self._recogniser.consent
        return bool(surfaces_meant(wanted, self._scene, consent) or self._matches(wanted))

    def _could_be(self, wanted: Description, entity: Entity) -> bool:
        """Whether colour and shape leave it open that the entity is the one that was not found."""
        looks = wanted.carrier or wanted
        if (looks.is_card or looks.is_mat) and not entity.is_flat:
            return False
        is_shapeless = entity.is_solid and not solid_of(entity) and looks.form != "container"
        return may_have_colour(looks, entity, self._recogniser) and (
            not looks.form or is_shapeless or nearly_fits_form(entity, looks.form)
        )

    def _command_phrases(self) -> list[Description]:
        phrases = (each for command in self._progress.commands for each in phrases_of(command))
        return [each for each in dict.fromkeys(phrases) if not each.pronoun]

    def _distinctive_phrases(self) -> list[Description]:
        return [e for e in self._command_phrases() if e.colours or (e.name and not e.only_form)]

    def _phrases_with_other_noun(self, wanted: Description) -> list[Description]:
        """The commands' phrases that call a thing something else: a "cube" is not "the vase"."""
        looks = wanted.carrier or wanted
        if not looks.name:
            return []
        nouns = singulars(looks.name.split()[-1])
        return [
            each
            for each in self._command_phrases()
            if each.name
            and (each.only_form or not is_broad(each.name))
            and (each.only_form or not is_broad(looks.name))  # An apple may be "the fruit".
            and not (each.only_form and looks.form)  # The measured shape has decided that.
            and nouns.isdisjoint(singulars(each.name.split()[-1]))
        ]

    def _not_named(self, among: list[Entity], phrases: Sequence[Description]) -> list[Entity]:
        named: set[Entity] = set()
        for wanted in phrases if among else ():
            looks = replace(wanted, anchors=(), excluded=())
            named.update(self._recogniser.match(looks, self._scene.entities, self._scene).entities)
        return [each for each in among if each not in named]


def _ids(entities: Iterable[Entity]) -> frozenset[int]:
    return frozenset(each.id for each in entities)
