"""Grounds a simple instruction by asking a vision-language model to point at the entities.

Each reply is parsed, checked against the instruction, snapped to entities and checked against
measurements. If the model points at nothing, it is asked again with the entities numbered.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.description import Description
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.task import Command, TaskSpec
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative import schema, view
from edge_vla_reasoning.backends.generative.consultation import ModelSession
from edge_vla_reasoning.backends.generative.moves import (
    CheckedMove,
    Clarification,
    Expectations,
    ExpectedMove,
    VerdictError,
    check_moves,
)
from edge_vla_reasoning.backends.generative.prompting import Prompts
from edge_vla_reasoning.backends.generative.recogniser import GenerativeRecogniser
from edge_vla_reasoning.backends.generative.reply import (
    Mention,
    Verdict,
    parse_reply,
)
from edge_vla_reasoning.backends.generative.view import Hit, visible_entities
from edge_vla_reasoning.conversations import DialogueState
from edge_vla_reasoning.grounding import choice_checks
from edge_vla_reasoning.grounding.appearance import is_plain, look_alike, main_colours
from edge_vla_reasoning.grounding.grounder import entities_with
from edge_vla_reasoning.grounding.look_alikes import LookAlike, is_confirmed, question_about
from edge_vla_reasoning.grounding.phrasing import indefinite, joined, part_of_image
from edge_vla_reasoning.grounding.references import PendingQuestion, WhichOneError
from edge_vla_reasoning.refusals import not_understood, unsupported
from edge_vla_reasoning.spelling import words_of
from edge_vla_reasoning.task_planning.planner import lifts_flat_entity

_MAX_LISTED = 8  # Entities in one message.


@dataclass(frozen=True, kw_only=True)
class PointingQuestion(PendingQuestion):
    """Asks which option the instruction's phrase ``name`` means."""

    expected: Expectations
    name: str


class _MissError(VerdictError):
    """The model pointed, but not at an entity that could be the one named."""

    def __init__(self, name: str) -> None:
        super().__init__(Verdict.ABSENT, name)


def expectations_for(instruction: str, task: TaskSpec, state: DialogueState) -> Expectations:
    """What is known of a new instruction before the model is asked, with "it" resolved."""
    expected = Expectations.of(instruction, task)
    is_it = [command.things[0].pronoun == "it" for command in task.commands]
    if not any(is_it[:1]):
        return expected
    if state.question or not state.it_id or not all(is_it):
        raise not_understood('I do not know what "it" is.')
    # Treat "it" as if the user had chosen the only option of a question.
    first = Description(text="it", ordinal=1)
    it = Clarification(task.commands[0].things[0].text, (state.it_id,), state.it_name, first)
    return replace(expected, clarifications=(it,))


def needs_task_planner(task: TaskSpec) -> bool:
    """Whether the task is too complex for the model's reply, and needs the task planner."""
    commands = task.commands
    # A set in a compound instruction needs the task planner, to check for missed members.
    has_set = any(each.task is Task.PLACE and each.things[0].several for each in commands)
    is_compound = sum(len(each.readings) for each in commands) > 1
    return (has_set and is_compound) or any(map(_takes_planning, commands))


def _takes_planning(command: Command) -> bool:
    if command.arrangement:
        return True
    reading = command.readings[0]
    moved, target = reading.object, reading.target
    if target is None or reading.relation == "place_of":
        return command.task is Task.PLACE
    is_everything = moved.several and not (moved.name or moved.colours)
    clears_table = is_everything and target.form == "container"
    return clears_table or target.is_stack or (moved.several and target.matching)


class ModelPointer:
    """Asks the model about one instruction, and turns its replies into steps."""

    def __init__(
        self,
        session: ModelSession,
        recogniser: GenerativeRecogniser,
        prompts: Prompts,
        expected: Expectations,
    ) -> None:
        self._recogniser = recogniser
        self._session, self._prompts, self._expected = session, prompts, expected
        self._scene, self._view = session.scene, session.view
        self._visible = visible_entities(session.scene)

    def steps(self) -> tuple[Step, ...]:
        """Return the steps. A question, a refusal or a model error is raised as `EdgeVlaError`."""
        moves, asks_for_all = self._expected.moves, self._expected.hints.asks_for_all
        only = moves[0] if len(moves) == 1 else None
        count = only.thing.count if only else 0
        try:
            steps = self._ask_by_point_then_number()
            if asks_for_all or count:
                steps = self._with_further_matches(steps, count)
        except VerdictError as verdict:
            raise self._error_for(verdict) from None
        if only and only.several and only.by_appearance:
            steps = self._with_identical_entities(steps)
        if asks_for_all:  # "Everything" does not include cards, which cannot be lifted.
            steps = [step for step in steps if not lifts_flat_entity(step, self._scene)] or steps
        if only and len(steps) < count:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND,
                f"Only {len(steps)} of the {count} asked for were found: '{only.thing.text}'. "
                f"{self._inventory()}",
            )
        return tuple(steps[: count or None])

    def _ask_by_point_then_number(self) -> list[Step]:
        if not self._visible:
            raise VerdictError(Verdict.ABSENT, "")
        try:
            return self._ask(self._scene, numbered=False)
        except _MissError as miss:
            try:
                return self._ask(self._scene, numbered=True)
            except VerdictError as verdict:
                raise (verdict if verdict.name else miss) from None

    def _ask(self, scene: Scene, *, numbered: bool) -> list[Step]:
        """Ask about the entities of ``scene``. Any others are painted out of the image."""
        prompts, session, expected = self._prompts, self._session, self._expected
        removed = [each for each in self._visible if scene.find(each.id) is None]
        image, relation = view.painted_out(session.image, removed), not expected.give_every_relation
        tagged = visible_entities(scene) if numbered else []
        if numbered:
            image = view.with_numbers(image, tagged)
            rules = prompts.numbered_rules(len(tagged), relation=relation)
            reply_schema = schema.numbered_schema(len(tagged), relation=relation)
        else:
            coordinates = session.vision.coordinates
            rules = prompts.pointing_rules(coordinates, *self._view.size, relation=relation)
            reply_schema = schema.pointing_schema(relation=relation)
        answers = "; ".join(each.words for each in expected.clarifications)

        def read(answer: str) -> list[Step]:
            moves = check_moves(parse_reply(answer), expected.moves)
            return list(dict.fromkeys(self._step(move, tagged) for move in moves))

        question = partial(prompts.question, expected.instruction, answers)
        failure = f"No {self._sought()} was found, because the model's reply was unusable"
        shown = self._view.show(image)
        return session.ask(rules, shown, question, reply_schema, read, failure=failure)

    def _with_further_matches(self, steps: list[Step], count: int) -> list[Step]:
        """Ask again without the entities found so far, since models tend to list only one match."""
        while not count or len(steps) < count:
            found_ids, targets = {s.object_id for s in steps}, {s.target_id for s in steps}
            rest = tuple(each for each in self._visible if each.id not in found_ids)
            if all(each.id in targets for each in rest):
                break
            try:
                found = self._ask(replace(self._scene, entities=rest), numbered=False)
            except VerdictError as verdict:
                if verdict.verdict is not Verdict.ABSENT:
                    raise
                break
            count_before = len(steps)
            for step in found:
                siblings = [i for i, each in enumerate(steps) if each.target_id == step.target_id]
                if siblings and step.object_id not in found_ids | targets:
                    steps.insert(siblings[-1] + 1, step)
            if len(steps) == count_before:
                break
        return steps

    def _with_identical_entities(self, steps: list[Step]) -> list[Step]:
        """Add the entities that look like a member of the set, which the model overlooked."""
        used_ids = {step.object_id for step in steps} | {step.target_id for step in steps}
        extra_steps = []
        for step in steps:
            for twin in self._visible:
                if twin.id not in used_ids and look_alike(twin, self._scene.entity(step.object_id)):
                    used_ids.add(twin.id)
                    extra_steps.append(replace(step, object_id=twin.id, object_px=twin.pixel))
        return steps + extra_steps

    def _step(self, move: CheckedMove, tagged: Sequence[Entity]) -> Step:
        thing, pixel = self._resolve(move.thing, move.expected, tagged, None)
        step = Step(
            task=move.task, object_id=thing.id, object_px=pixel, object_name=move.thing.name
        )
        if move.target is None:
            return step
        target, pixel = self._resolve(move.target, move.expected, tagged, thing)
        if move.relation is None and not self._expected.hints.only_on_or_in:
            raise UnusableReplyError("it gives no relation")
        relation = move.relation or Relation.ON
        if target.is_hollow and relation is Relation.ON:
            relation = Relation.IN
        name = move.target.name
        return replace(
            step, relation=relation, target_id=target.id, target_px=pixel, target_name=name
        )

    def _locate(self, mention: Mention, tagged: Sequence[Entity]) -> Hit:
        """The entity at the model's point or box, or with the number that it gave."""
        if mention.place is not None:
            corners_px = self._view.to_camera(mention.place)
            if hit := view.snap(self._scene, corners_px, self._session.settings.snap_distance_m):
                return hit
            raise _MissError(mention.name)
        if mention.number is None or not 1 <= mention.number <= len(tagged):
            raise UnusableReplyError(f"no thing has the number {mention.number}")
        return Hit(tagged[mention.number - 1], tagged[mention.number - 1].pixel)

    def _resolve(
        self,
        mention: Mention,
        command: ExpectedMove | None,
        tagged: Sequence[Entity],
        moved: Entity | None,
    ) -> Hit:
        """The entity that the user means. For a target, ``moved`` is the step's object.

        If several entities fit equally well, the model's choice is a guess, so the user is asked.
        """
        hit, scene = self._locate(mention, tagged), self._scene
        role = "target" if moved else "object"
        phrase = (command.target if moved else command.thing) if command else None
        name = phrase.text if phrase else role
        wanted = phrase if command and command.is_certain else None
        if hit.entity is moved or (wanted and choice_checks.contradicts(wanted, hit.entity)):
            raise _MissError(name if phrase else mention.name)
        hit = self._with_name_checked(wanted or self._description_if_user_said(mention), hit, moved)
        found = choice_checks.rivals(wanted, hit.entity, self._visible)
        found = [each for each in found if each is not moved]
        replies = [each for each in self._expected.clarifications if each.name == name]
        for reply in replies:
            options = entities_with(scene, reply.option_ids) if reply.option_ids else found
            found = choice_checks.narrow_by_reply(reply.description, hit.entity, options, scene)
            if options and not found and reply is replies[-1]:
                raise self._which_one(name, options)
        if not replies:
            is_in_set = command and command.several and not moved
            if is_in_set or (not wanted and self._expected.hints.chooses):
                return hit
            if wanted:
                found = choice_checks.narrow_by_position(wanted, hit.entity, found, scene)
        if not found:
            raise _MissError(name)
        if len(found) > 1:
            raise self._which_one(name, found)
        return hit if found[0] is hit.entity else Hit(found[0], found[0].pixel)

    def _description_if_user_said(self, mention: Mention) -> Description | None:
        """A description made from the model's name for an entity, if the instruction has it."""
        name = " ".join(words_of(mention.name)).removeprefix("the ")
        is_echo = f" {name} " in f" {' '.join(words_of(self._expected.instruction))} "
        return Description(text=mention.name.removeprefix("the "), name=name) if is_echo else None

    def _with_name_checked(self, wanted: Description | None, hit: Hit, moved: Entity | None) -> Hit:
        """Replace a hit on a look-alike with the true match, or ask the user if there is none."""
        consent = self._recogniser.consent
        if wanted is None or is_confirmed(wanted.text, hit.entity.id, consent):
            return hit
        others = [each for each in self._visible if each is not moved]
        checked = self._recogniser.check_choice(wanted, [hit.entity], others)
        if hit.entity not in checked.look_alikes:
            return hit
        if not checked.entities:
            asked = [LookAlike(wanted.text, hit.entity.id, checked.look_alikes[hit.entity])]
            consent.require(asked, question_about(asked))
        if len(checked.entities) > 1 and not (wanted.several or self._expected.clarifications):
            raise self._which_one(wanted.text, checked.entities)
        return Hit(checked.entities[0], checked.entities[0].pixel)

    def _error_for(self, verdict: VerdictError) -> EdgeVlaError:
        """Convert the model's verdict to a refusal or a question for the user."""
        if verdict.verdict is Verdict.UNSUPPORTED:
            return unsupported(
                "That asks for nothing that the arm can do. It can pick a thing up, point at it, "
                "or put it on, in or beside another."
            )
        name = "" if verdict.name in ("object", "target") else verdict.name
        if verdict.verdict is Verdict.ABSENT:
            sought = name.removeprefix("the ") or self._sought()
            return EdgeVlaError(ErrorCode.NOT_FOUND, f"No {sought} was found. {self._inventory()}")
        candidates = []
        for mention in verdict.candidates:
            with suppress(_MissError, UnusableReplyError):  # The question then omits this option.
                candidates.append(self._locate(mention, []).entity)
        # Word the question with the user's phrase that shares most words with the model's name.
        words = set(name.lower().split())
        shared = {each: len(words & set(each.lower().split())) for each in self._expected.names}
        name = max(shared, key=shared.__getitem__, default="object")
        return self._which_one(name, list(dict.fromkeys(candidates)))

    def _which_one(self, name: str, candidates: Sequence[Entity]) -> WhichOneError:
        options = sorted(candidates, key=lambda each: each.pixel) if len(candidates) > 1 else []
        if options:
            listed = f"It could be any of these: {_listing(options, self._scene)}."
        else:
            listed = f"Several things fit. {self._inventory()}"
        ids = tuple(each.id for each in options)
        question = PointingQuestion(option_ids=ids, expected=self._expected, name=name)
        return WhichOneError(f"Which {name.removeprefix('the ')} do you mean? {listed}", question)

    def _sought(self) -> str:
        names = dict.fromkeys(self._expected.names)
        return " or no ".join(names) or f"match for '{self._expected.instruction}'"

    def _inventory(self) -> str:
        return f"The camera sees {_listing(self._visible, self._scene) or 'an empty table'}."


def _listing(entities: Sequence[Entity], scene: Scene) -> str:
    """The entities from left to right, each like "a red object at the top left (120, 80)"."""
    phrases = []
    for entity in sorted(entities, key=lambda each: each.pixel)[:_MAX_LISTED]:
        colour = f"{main_colours(entity)[0]} " if is_plain(entity) else ""
        x, y = entity.pixel
        noun = indefinite(colour + entity.kind.value)
        phrases.append(f"{noun} {part_of_image(entity, scene)} ({x}, {y})")
    if len(entities) > _MAX_LISTED:
        phrases.append(f"{len(entities) - _MAX_LISTED} more")
    return joined(phrases)
