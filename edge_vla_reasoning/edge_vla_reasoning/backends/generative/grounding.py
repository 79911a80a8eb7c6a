"""One instruction's exchange with a model: ask, check, snap to entities, and ask again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.backends.engines.engine import Deadline, Engine, Request
from edge_vla_reasoning.backends.generative import appearance, checks, schema
from edge_vla_reasoning.backends.generative.moves import CheckedMove, VerdictError, check_moves
from edge_vla_reasoning.backends.generative.prompting import Prompts
from edge_vla_reasoning.backends.generative.reply import (
    Mention,
    UnusableReplyError,
    Verdict,
    parse_reply,
)
from edge_vla_reasoning.backends.generative.settings import GenerativeSettings
from edge_vla_reasoning.backends.generative.snapping import Hit, snap, visible_entities
from edge_vla_reasoning.backends.generative.view import View, with_numbers, without
from edge_vla_reasoning.backends.generative.wording import Named, Wording
from edge_vla_reasoning.backends.profile import Vision


@dataclass(frozen=True)
class Model:
    """An engine, and how to ask it."""

    engine: Engine
    vision: Vision
    settings: GenerativeSettings
    prompts: Prompts


class _MissError(VerdictError):
    """The model pointed, but at no entity that could be meant."""

    def __init__(self, name: str) -> None:
        super().__init__(Verdict.ABSENT, name)


class WhichOneError(EdgeVlaError):
    """Several things fit ``name``. ``option_ids`` are those that the question lists, in order."""

    def __init__(self, message: str, name: str, option_ids: tuple[int, ...]) -> None:
        super().__init__(ErrorCode.AMBIGUOUS, message)
        self.name, self.option_ids = name, option_ids


def _relations_are_known(said: Wording) -> bool:
    """Whether the grammar gives every step its relation, so that the model need not write one."""
    orders = said.orders
    steps_match = len(orders) == 1 or not any(order.thing.several for order in orders)
    return bool(orders) and steps_match and all(each.relation or not each.target for each in orders)


class Grounding:
    """Grounds one instruction in one scene. ``replies`` keeps all that the model wrote."""

    def __init__(self, model: Model, said: Wording, scene: Scene, deadline: Deadline) -> None:
        if scene.image is None:
            raise InputError("The scene has no image, which a vision-language model needs.")
        self.replies: list[str] = []
        self._model = model
        self._said = said
        self._scene = scene
        self._image = scene.image
        self._view = View(scene.image, model.vision)
        self._deadline = deadline

    def steps(self) -> tuple[Step, ...]:
        """The steps, or an `EdgeVlaError` with a question, a refusal or the model's fault."""
        try:
            if not visible_entities(self._scene):
                raise VerdictError(Verdict.ABSENT, "")
            steps = self._look(self._scene)
        except VerdictError as verdict:
            raise self._explain(verdict) from None
        orders = self._said.orders
        named = orders[0].thing if len(orders) == 1 else Named("")
        if self._said.every or named.count:
            steps = self._with_the_rest(steps, named.count)
        if named.several and named.by_looks:
            steps = self._with_look_alikes(steps)
        steps = self._without_cards(steps)
        if len(steps) < named.count:
            raise EdgeVlaError(
                ErrorCode.NOT_FOUND,
                f"Only {len(steps)} of the {named.count} asked for were found: '{named.name}'. "
                f"{self._inventory()}",
            )
        steps = steps[: named.count or None]
        if any(step.task is Task.PICK for step in steps[:-1]):
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED, "The arm holds one thing at a time. Say where to put each."
            )
        return tuple(steps)

    def _without_cards(self, steps: list[Step]) -> list[Step]:
        """No card is lifted, and "everything" does not mean them."""
        cards = {each.id for each in self._scene.entities if each.is_flat}
        flat = [step for step in steps if step.task is not Task.POINT and step.object_id in cards]
        if flat and (not self._said.every or flat == steps):
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f'"{flat[0].object_name}" is a flat card, which the gripper cannot lift. '
                "Name a raised thing to move.",
            )
        return [step for step in steps if step not in flat]

    def _look(self, scene: Scene) -> list[Step]:
        try:
            return self._ask(scene, numbered=False)
        except _MissError as miss:
            try:
                return self._ask(scene, numbered=True)
            except VerdictError as verdict:
                raise (verdict if verdict.name else miss) from None

    def _ask(self, scene: Scene, *, numbered: bool) -> list[Step]:
        """Ask about the entities of ``scene``. Any others are painted out of the image."""
        prompts, settings = self._model.prompts, self._model.settings
        entities = visible_entities(scene)
        gone = [each for each in self._scene.entities if scene.find(each.id) is None]
        image = without(self._image, gone)
        relation = not _relations_are_known(self._said)
        if numbered:
            image = with_numbers(image, entities)
            rules, shape = (
                prompts.numbered_rules(len(entities), relation=relation),
                schema.numbered_schema(len(entities), relation=relation),
            )
        else:
            rules = prompts.pointing_rules(
                self._model.vision.coordinates, *self._view.size, relation=relation
            )
            shape = schema.pointing_schema(relation=relation)
        answers = "; ".join(each.words for each in self._said.answers)
        shown, problem = self._view.show(image), ""
        for _ in range(settings.retries + 1):
            request = Request(
                rules=rules,
                image=shown,
                question=prompts.question(self._said.instruction, answers, problem),
                schema=shape,
                temperature=settings.temperature,
                top_p=settings.top_p,
                max_new_tokens=settings.max_new_tokens,
            )
            completion = self._model.engine.complete(request, self._deadline)
            self.replies.append(completion.text.encode(errors="replace").decode().replace("\0", ""))
            try:
                if completion.cut_off:
                    raise UnusableReplyError(f"it was cut off at {settings.max_new_tokens} tokens")
                moves = check_moves(parse_reply(completion.text), self._said)
                tags = entities if numbered else []
                return list(dict.fromkeys(self._step(move, tags) for move in moves))
            except UnusableReplyError as error:
                problem = str(error)
        remedy = "Raise generative.max_new_tokens, or check" if completion.cut_off else "Check"
        raise EdgeVlaError(
            ErrorCode.BAD_MODEL_REPLY,
            f"No {self._sought()} was found, because the model's reply was unusable "
            f"(attempts: {settings.retries + 1}): {problem}. {remedy} the model with "
            "`edge-vla doctor`.",
        )

    def _with_the_rest(self, steps: list[Step], count: int) -> list[Step]:
        """Models tend to give one of many, so look again without those found until none is left."""
        while not count or len(steps) < count:
            done, targets = {s.object_id for s in steps}, {s.target_id for s in steps}
            rest = tuple(each for each in visible_entities(self._scene) if each.id not in done)
            if all(each.id in targets for each in rest):
                break
            try:
                found = self._ask(replace(self._scene, entities=rest), numbered=False)
            except VerdictError as verdict:
                if verdict.verdict is not Verdict.ABSENT:
                    raise self._explain(verdict) from None
                break
            before = len(steps)
            for step in found:
                siblings = [i for i, each in enumerate(steps) if each.target_id == step.target_id]
                if siblings and step.object_id not in done | targets:
                    steps = [*steps[: siblings[-1] + 1], step, *steps[siblings[-1] + 1 :]]
            if len(steps) == before:
                break
        return steps

    def _with_look_alikes(self, steps: list[Step]) -> list[Step]:
        """What looks the same as one of "all the X" is an X too, whatever the model overlooked."""
        taken = {step.object_id for step in steps} | {step.target_id for step in steps}
        more = []
        for step in steps:
            for twin in self._look_alikes(self._scene.entity(step.object_id)):
                if twin.id not in taken:
                    taken.add(twin.id)
                    more.append(replace(step, object_id=twin.id, object_px=twin.pixel))
        return steps + more

    def _step(self, move: CheckedMove, tags: Sequence[Entity]) -> Step:
        named = move.order.thing if move.order else None
        thing = self._settle(move.thing, named, tags, "object", None)
        step = Step(
            task=move.task,
            object_id=thing.entity.id,
            object_px=thing.pixel,
            object_name=move.thing.name,
        )
        if move.target is None:
            return step
        named = move.order.target if move.order else None
        target = self._settle(move.target, named, tags, "target", thing.entity)
        hollow = target.entity.is_hollow
        if move.relation is None and not self._said.plain:
            raise UnusableReplyError("it gives no relation")
        relation = move.relation or Relation.ON
        return replace(
            step,
            relation=Relation.IN if hollow and relation is Relation.ON else relation,
            target_id=target.entity.id,
            target_px=target.pixel,
            target_name=move.target.name,
        )

    def _locate(self, mention: Mention, tags: Sequence[Entity]) -> Hit:
        if mention.place is not None:
            corners = self._view.to_camera(mention.place)
            if hit := snap(self._scene, corners, self._model.settings.snap_distance_m):
                return hit
            raise _MissError(mention.name)
        if mention.number is None or not 1 <= mention.number <= len(tags):
            raise UnusableReplyError(f"no thing has the number {mention.number}")
        return Hit(tags[mention.number - 1], tags[mention.number - 1].pixel)

    def _look_alikes(self, entity: Entity) -> list[Entity]:
        return [
            each
            for each in visible_entities(self._scene)
            if each is entity or appearance.look_alike(each, entity)
        ]

    def _settle(
        self,
        mention: Mention,
        named: Named | None,
        tags: Sequence[Entity],
        role: str,
        besides: Entity | None,
    ) -> Hit:
        """The thing meant. A model that gives one of several that fit has only guessed."""
        hit, scene = self._locate(mention, tags), self._scene
        name, wanted = (named.name, named.description) if named else (role, None)
        if hit.entity is besides or (wanted and checks.cannot_be(wanted, hit.entity)):
            raise _MissError(named.name if named else mention.name)
        found = [each for each in checks.rivals(wanted, hit.entity, scene) if each is not besides]
        answers = [each for each in self._said.answers if each.name == name]
        for answer in answers:
            listed = [each for each in map(scene.find, answer.option_ids) if each]
            options = listed if answer.option_ids else found
            found = checks.by_answer(answer.description, hit.entity, options, scene)
            if options and not found and answer is answers[-1]:
                raise self._which(name, options)
        if not answers:
            if (named and named.several) or (wanted is None and self._said.chooses):
                return hit
            found = checks.by_place(wanted, hit.entity, found, scene) if wanted else found
        if not found:
            raise _MissError(name)
        if len(found) > 1:
            raise self._which(name, found)
        return hit if found[0] is hit.entity else Hit(found[0], found[0].pixel)

    def _explain(self, verdict: VerdictError) -> EdgeVlaError:
        if verdict.verdict is Verdict.UNSUPPORTED:
            return EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                "That asks for nothing that the arm can do. It can pick a thing up, point at it, "
                "or put it on, in or beside another.",
            )
        name = "" if verdict.name in ("object", "target") else verdict.name
        if verdict.verdict is Verdict.ABSENT:
            sought = name.removeprefix("the ") or self._sought()
            return EdgeVlaError(ErrorCode.NOT_FOUND, f"No {sought} was found. {self._inventory()}")
        candidates = []
        for mention in verdict.candidates:
            try:
                candidates.append(self._locate(mention, []).entity)
            except (_MissError, UnusableReplyError):
                continue  # The question stands without it.
        return self._which(self._slot_called(name), list(dict.fromkeys(candidates)))

    def _slot_called(self, name: str) -> str:
        """The instruction's name for the thing that the model calls so."""
        slots = [n.name for order in self._said.orders for n in (order.thing, order.target) if n]
        words = set(name.lower().split())
        return max(slots, key=lambda slot: len(words & set(slot.lower().split())), default="object")

    def _which(self, name: str, candidates: Sequence[Entity]) -> EdgeVlaError:
        candidates = sorted(candidates, key=lambda each: each.pixel) if len(candidates) > 1 else []
        if candidates:
            listed = f"It could be any of these: {appearance.describe(candidates, self._scene)}."
        else:
            listed = f"Several things fit. {self._inventory()}"
        question = f"Which {name.removeprefix('the ')} do you mean? {listed}"
        return WhichOneError(question, name, tuple(each.id for each in candidates))

    def _sought(self) -> str:
        names = [n.name for order in self._said.orders for n in (order.thing, order.target) if n]
        return " or no ".join(dict.fromkeys(names)) or f"match for '{self._said.instruction}'"

    def _inventory(self) -> str:
        entities = visible_entities(self._scene)
        return f"The camera sees {appearance.describe(entities, self._scene) or 'an empty table'}."
