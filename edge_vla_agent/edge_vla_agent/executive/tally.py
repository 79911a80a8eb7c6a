"""Counts the objects that a goal or skill call moves, touches and drops, for its result."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum

from edge_vla_agent.executive.disturbance import displaced
from edge_vla_agent.parameters import Tolerances
from edge_vla_agent.wording import at_pixel, quoted
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.motion import ArmState, MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import Effects, is_declined
from edge_vla_common.types.scene import NO_ENTITY, Scene

_UNNAMED_LOAD = "what the hand held"


class _Handling(Enum):
    """How an object was last handled. The value is the sentence that reports it."""

    AS_ASKED = ""
    GRIPPED = "I handled {}."
    SET_ASIDE = "I set aside {}."
    PUT_BACK = "I put back {}."
    DISPLACED = "I saw {} displaced."


class Tally:
    """Implements `EffectCounter`, by entity id. Each update also applies to the calling skills."""

    def __init__(self, goal_id: str, tolerances: Tolerances, parent: "Tally | None" = None) -> None:
        self.steps_done: list[Step] = []
        self._goal_id, self._tolerances = goal_id, tolerances
        self._callers: list[Tally] = [parent, *parent._callers] if parent else []
        self._names: dict[int, str] = parent._names if parent else {}
        self._handling_by_id: dict[int, _Handling] = {}
        self._drops: Counter[int] = Counter()
        self._requested_aside_ids: set[int] = set()
        self._scene: Scene | None = None  # The latest observation.
        self._has_moved = False  # Whether the arm has moved since then.
        self._carried_ids: set[int] = set()  # The ids gripped or released since then.

    @property
    def effects(self) -> Effects:
        moved = self._names_with(_Handling.AS_ASKED)
        touched = self._names_with(*(each for each in _Handling if each is not _Handling.AS_ASKED))
        return Effects(moved=moved, touched=touched, drops=sum(self._drops.values()))

    @property
    def effects_by_goal(self) -> dict[str, Effects]:
        """The effects of this goal, and of each call that it is nested in, innermost first."""
        return {each._goal_id: each.effects for each in self._self_and_callers}

    @property
    def root_goal_id(self) -> str:
        """The id of the outermost goal or call, which a client sent."""
        return self._callers[-1]._goal_id if self._callers else self._goal_id

    def summary(self, *, is_done: bool) -> str:
        """Describe the effects. Empty if one object moved as asked and nothing else happened."""
        effects = self.effects
        count = len(effects.moved)
        if is_done and count == 1 and not (effects.touched or effects.drops):
            return ""
        sentences = [f"I moved {count} thing{'s' * (count > 1)} as asked."] if count else []
        for handling in _Handling:
            if handling is not _Handling.AS_ASKED and (names := self._names_with(handling)):
                sentences.append(handling.value.format(", ".join(map(quoted, names))))
        for entity_id, drops in self._drops.items():
            times = "once" if drops == 1 else f"{drops} times"
            sentences.append(f"I dropped {quoted(self._name(entity_id))} {times}.")
        return " ".join(sentences)

    def note_plan(self, steps: Sequence[Step]) -> None:
        """Store the user's names for objects, and which objects the user wants set aside."""
        for step in steps:
            self._names.setdefault(step.object_id, step.object_name)
            if step.has_target:
                self._names.setdefault(step.target_id, step.target_name)
            # A step with a note was added by the reasoning node, not requested by the user. The
            # exception is a batch's last step, whose note lists what the batch leaves out.
            is_asked = not step.note or (step.batch and step is steps[-1])
            if step.relation is Relation.ASIDE and is_asked:
                self._requested_aside_ids.add(step.object_id)

    def note_motion(
        self,
        request: MotionRequest,
        before: ArmState | None,
        after: ArmState | None,
        code: ErrorCode,
    ) -> None:
        """Account for a real motion that ended with ``code``, from the grip before and after it."""
        for each in self._self_and_callers:
            each._has_moved = True
        # None: the gripper is empty or its state is unknown. NO_ENTITY: it holds an unknown object.
        held_before, held_after = (
            arm.held_id if arm and arm.holding else None for arm in (before, after)
        )
        if step := request.step:
            self._names.setdefault(step.object_id, step.object_name)
            if request.primitive is MotionPrimitive.PUSH and not is_declined(code):
                self._note(step.object_id, _Handling.GRIPPED)
        if code is ErrorCode.OBJECT_DROPPED:
            self.note_drop(held_before or (step.object_id if step else NO_ENTITY))
        elif held_before is not None and held_before != held_after:
            is_put_back = request.primitive is MotionPrimitive.PUT_BACK and code is ErrorCode.OK
            self._note(held_before, _Handling.PUT_BACK if is_put_back else _Handling.GRIPPED)
        if held_after is not None and held_after != held_before:
            self._note(held_after, _Handling.GRIPPED)

    def note_scene(self, scene: Scene, labels_of: Callable[[Scene], Mapping[int, str]]) -> None:
        """Account for objects that were displaced by the motions since the last scene."""
        for each in self._self_and_callers:
            before, carried, has_moved = each._scene, each._carried_ids, each._has_moved
            each._scene, each._carried_ids, each._has_moved = scene, set(), False
            if not (before and has_moved):
                continue
            things = list(displaced(before, scene, carried, self._tolerances))
            labels = labels_of(before) if any(e.id not in self._names for e in things) else {}
            for thing in things:
                self._names.setdefault(thing.id, labels.get(thing.id) or at_pixel(thing))
                each._handling_by_id.setdefault(thing.id, _Handling.DISPLACED)

    def note_done(self, step: Step, *, was_in_place: bool = False) -> None:
        """Account for a verified step. An object that was already in place is not counted."""
        self.steps_done.append(step)
        if was_in_place and self._handling_by_id.get(step.object_id) is _Handling.DISPLACED:
            return  # The object was pushed into place by accident.
        if step.task is not Task.POINT and step.object_id in self._handling_by_id:
            is_asked = (
                step.relation is not Relation.ASIDE or step.object_id in self._requested_aside_ids
            )
            handling = _Handling.AS_ASKED if is_asked else _Handling.SET_ASIDE
            is_trial_undone = step.note and step.target_id == step.object_id
            self._note(step.object_id, _Handling.PUT_BACK if is_trial_undone else handling)

    def note_undone(self, step: Step) -> None:
        """Account for a confirmed step that a later scene contradicts."""
        if step.object_id in self._handling_by_id:
            self._note(step.object_id, _Handling.GRIPPED)

    def note_moved(self, entity_id: int) -> None:
        self._note(entity_id, _Handling.AS_ASKED)

    def note_drop(self, entity_id: int) -> None:
        self._note(entity_id, _Handling.GRIPPED)
        for each in self._self_and_callers:
            each._drops[entity_id] += 1

    def _note(self, entity_id: int, handling: _Handling) -> None:
        """Record the latest handling of an object. The id is 0 for an unidentified load."""
        for each in self._self_and_callers:
            each._handling_by_id[entity_id] = handling
            if handling in (_Handling.GRIPPED, _Handling.PUT_BACK):
                each._carried_ids.add(entity_id)

    def note_policy(
        self,
        gripped: Sequence[int],
        dropped: Sequence[int],
        new_ids: Mapping[int, int],
        drops_before: int,
    ) -> None:
        """Account for a policy's attempt: its grasps, and entities that were given new ids.

        ``drops_before`` is the drop count when the attempt began. Drops that the control node has
        reported since then are not counted twice.
        """
        for entity_id in dropped[self.effects.drops - drops_before :]:
            self.note_drop(entity_id)
        for each in self._self_and_callers:
            if gripped:  # The gripped ids replace the entry for an unidentified load.
                each._handling_by_id.pop(NO_ENTITY, None)
            each._handling_by_id |= dict.fromkeys(gripped, _Handling.GRIPPED)
            for old_id, new_id in new_ids.items():
                if old_id in each._handling_by_id:
                    self._names[new_id] = self._name(old_id)
                    each._handling_by_id[new_id] = each._handling_by_id.pop(old_id)

    @property
    def _self_and_callers(self) -> Iterator["Tally"]:
        yield self
        yield from self._callers

    def _names_with(self, *handlings: _Handling) -> tuple[str, ...]:
        return tuple(
            self._name(each) for each, last in self._handling_by_id.items() if last in handlings
        )

    def _name(self, entity_id: int) -> str:
        return self._names.get(entity_id) or (f"thing {entity_id}" if entity_id else _UNNAMED_LOAD)
