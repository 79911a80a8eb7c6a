"""Takes the steps of one goal: uncovers objects, replans, and skips or replaces what fails."""

from collections.abc import Callable, Collection
from dataclasses import replace

from edge_vla_agent.executive import pushing, uncovering, verification
from edge_vla_agent.executive.disturbance import DisturbanceError
from edge_vla_agent.executive.robot_session import RobotSession
from edge_vla_agent.executive.step_executor import RETRYABLE, StepExecutor
from edge_vla_agent.executive.tally import Tally
from edge_vla_agent.parameters import Tolerances
from edge_vla_agent.wording import (
    achievement,
    destination,
    past_action,
    quoted,
)
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import (
    ANSWERABLE,
    Outcome,
    outcome_of,
)
from edge_vla_common.types.scene import Scene

MAX_STEPS_TAKEN = 48
"""The most steps in one goal, so that a scene which keeps changing cannot keep the arm busy."""

# Errors that moving other objects may resolve.
_OBSTRUCTED = {ErrorCode.NOT_GRASPABLE, ErrorCode.NO_ROOM}
# After these errors the arm is known to work, so it may put its object down and go home. After any
# other error, and above all after a stop, it must not move.
SAFE_TO_CONTINUE = (
    RETRYABLE
    | _OBSTRUCTED
    | {ErrorCode.OUT_OF_REACH, ErrorCode.ENTITY_LOST, ErrorCode.RULE_VIOLATED}
    | {ErrorCode.PROHIBITED, ErrorCode.NO_DEPTH}
)
# Errors that another object of the same kind may not have.
_OBJECTS_FAULT = SAFE_TO_CONTINUE - {ErrorCode.NO_ROOM, ErrorCode.NOT_VERIFIED}
_MAX_SUBSTITUTES = 4  # In one goal, so that a fault of the gripper is not tried on every object.


class PlanRun:
    """Keeps the steps of one goal that are done, skipped and still to do, and takes them in turn.

    A *lift* is an extra step that sets aside an object lying on top of a step's object.
    """

    def __init__(
        self,
        instruction: str,
        session: RobotSession,
        executor: StepExecutor,
        tally: Tally,
        tolerances: Tolerances,
        on_plan: Callable[[tuple[Step, ...], Scene], None],
    ) -> None:
        self._instruction, self._session, self._executor = instruction, session, executor
        self._tally, self._tolerances, self._on_plan = tally, tolerances, on_plan
        self.done: list[Step] = []
        self._to_do: list[Step] = []
        self._substitutes = 0
        self.remark = ""  # That of the latest plan.
        # The failed steps of a batch (such as "all the cubes"), each with its error.
        self._skipped: list[tuple[Step, EdgeVlaError]] = []
        # The placements that must still hold at the end, each with the scene that confirmed it.
        self._placements: list[tuple[Step, Scene]] = []

    @property
    def steps(self) -> tuple[Step, ...]:
        steps = (*self.done, *(step for step, _ in self._skipped), *self._to_do)
        return tuple(replace(step, resume_id="", fallback_id="") for step in steps)

    def plan(self, conversation_id: str) -> None:
        """Ground the instruction in the latest scene."""
        if not (steps := self._ground(conversation_id)):
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, "I found nothing to do in that.")
        self._to_do = list(steps)
        self._on_plan(steps, self._session.scene)

    def check_first_step(self) -> None:
        """Plan the first motion only, since later ones start from scenes that do not exist yet."""
        session, first = self._session, self._to_do[0]
        if first.task is not Task.PICK or not session.holds(first):
            lifts = self._lifts_off_object(first)
            try:
                push = self._require_feasible(first, lifts, may_push=not first.fallback_id)
            except EdgeVlaError as error:
                if not self._plan_substitute(first, error):
                    if not (first.fallback_id and error.code is ErrorCode.NOT_GRASPABLE):
                        raise
                    self._to_do[0] = replace(first, fallback_id="")
                self.check_first_step()
                return
            if push:
                note = f"{first.note} {pushing.remark_on(push, is_done=False)}".strip()
                self._to_do[0] = replace(first, push=push.task is Task.PLACE, note=note)
            if lifts and not session.holds(first):
                session.run(MotionPrimitive.PICK, lifts[0])
            self._to_do[:0] = lifts

    def take_steps(self) -> EdgeVlaError | None:
        """Execute every step. On a question, put any held object down, go home, and return it."""
        session = self._session
        try:
            while self._to_do:
                self._advance()
        except EdgeVlaError as error:
            if error.code not in ANSWERABLE:
                raise
            self._retry_skipped()  # Retry first: the user's answer does not resume skipped steps.
            if session.has_touched:
                session.put_down_held()
                if session.is_scene_stale or not session.arm.at_home:
                    session.go_home_and_observe()
            return error
        return None

    def require_nothing_undone(self) -> None:
        """Raise if a verified placement no longer holds.

        It is not redone, since that could spoil a later step or break the requested order.
        """
        self._executor.tries = 0
        for step, scene in self._placements:
            if verification.is_undone(step, scene, self._session.scene, self._tolerances):
                self._executor.step = step
                self.done.remove(step)
                self._tally.note_undone(step)
                self._to_do.append(step)
                raise EdgeVlaError(
                    ErrorCode.NOT_VERIFIED,
                    f"{quoted(step.object_name)} is no longer {destination(step)}.",
                )

    def achievements(self) -> list[str]:
        """Describe each finished step, in the present tense only if the sensors still show it."""
        session, tolerances, sentences = self._session, self._tolerances, []
        arm = session.arm
        for index, step in enumerate(self.done):
            later = (each for each in self.done[index + 1 :] if each.task is not Task.POINT)
            if any(each.object_id == step.object_id for each in later):
                continue
            if step.task is Task.PLACE:
                confirming_scene = next(
                    (scene for each, scene in self._placements if each is step), None
                )
                is_still_true = not (
                    confirming_scene is None
                    or session.is_scene_stale
                    or verification.is_undone(step, confirming_scene, session.scene, tolerances)
                )
            elif step.task is Task.PICK:
                is_still_true = arm.is_current and session.holds(step)
            else:
                thing = session.scene.find(step.object_id)
                is_still_true = bool(
                    arm.is_current and thing and verification.is_pointing_at(arm, thing)
                )
            sentences.append(achievement(step) if is_still_true else past_action(step))
        if sentences and not session.has_touched and all(s.task is Task.PLACE for s in self.done):
            sentences.append("That was so already, and I moved nothing.")
        return list(dict.fromkeys(sentences))

    def _ground(self, conversation_id: str) -> tuple[Step, ...]:
        plan = self._session.ground(self._instruction, conversation_id)
        self.remark = plan.remark
        return plan.steps

    def _advance(self) -> None:
        """Take the next step, and update the steps that remain."""
        step = self._to_do[0]
        if not self._take_or_skip():
            return
        if step.resume_id:
            try:
                self._replan(step)
            except EdgeVlaError as error:
                if error.code is ErrorCode.NOT_FOUND:
                    self._retry_skipped(error.message)
                raise
        if not (self._to_do and self._to_do[0].batch == step.batch):
            self._retry_skipped()

    def _replan(self, step: Step) -> None:
        """Ground the rest of a multi-step task again, in the scene that ``step`` has left."""
        session = self._session
        self._executor.step = None
        if session.is_scene_stale and self._to_do:
            session.go_home_and_observe()
        self._to_do = list(self._ground(step.resume_id))
        if self._to_do:
            self._on_plan(tuple(self._to_do), session.scene)

    def _take_or_skip(self, *, is_last_try: bool = False) -> bool:
        """Take the next step. Return False if it failed, and the rest was planned without it.

        Otherwise a failed step of a batch is skipped, so that the rest can run.
        """
        step, count = self._to_do[0], len(self._to_do)
        try:
            self._take_next(is_last_try=is_last_try)
        except EdgeVlaError as error:
            is_safe = error.code in SAFE_TO_CONTINUE and not isinstance(error, DisturbanceError)
            is_replaceable = step.fallback_id and error.code in _OBJECTS_FAULT
            if not ((step.batch or is_replaceable) and is_safe):
                raise
            if self._session.is_scene_stale:
                self._executor.recover(self._executor.step or step)
            self._session.put_down_held()
            if step not in self.done and self._plan_substitute(step, error):
                return False
            if not step.batch:
                if error.code is not ErrorCode.NOT_GRASPABLE or step not in self._to_do:
                    raise
                # No other object will do, so this one is taken again, and may then be pushed.
                self._to_do[self._to_do.index(step)] = replace(step, fallback_id="")
                return False
            # Drop the step, and any lifts that were inserted ahead of it.
            self._to_do = self._to_do[len(self._to_do) - count + 1 :]
            self._skipped.append((replace(step, fallback_id=""), error))
        return True

    def _plan_substitute(self, step: Step, error: EdgeVlaError) -> bool:
        """Plan the rest with another object, if any would do and there is one to spare."""
        may_try = error.code in _OBJECTS_FAULT and self._substitutes < _MAX_SUBSTITUTES
        # An object may have fallen into its place, where a second one would be one too many.
        if not (step.fallback_id and may_try) or self._executor.is_in_place(step):
            return False
        try:
            self._to_do = list(self._ground(step.fallback_id))
        except EdgeVlaError as refusal:
            if refusal.code in ANSWERABLE or outcome_of(refusal.code) is Outcome.CANCELLED:
                raise
            return False
        self._substitutes += 1
        self._executor.step = None
        self._executor.retry_causes.append(f"{error.message} I took another one.")
        self._on_plan(tuple(self._to_do), self._session.scene)
        return True

    def _retry_skipped(self, extra_message: str = "") -> None:
        """At a batch's end, retry obstructed steps until none succeeds. Raise if any remain."""
        has_progressed = bool(self.done)
        while has_progressed or self._retry({ErrorCode.NOT_GRASPABLE}, is_last_try=True):
            has_progressed = self._retry(_OBSTRUCTED, is_last_try=False)
        if self._skipped:
            self._executor.step = None
            reasons = [
                f"{quoted(step.object_name)} is not {destination(step)}: {error.message}"
                for step, error in self._skipped
            ]
            code = self._skipped[0][1].code
            raise EdgeVlaError(code, " ".join([*reasons, extra_message]).strip())

    def _retry(self, codes: Collection[ErrorCode], *, is_last_try: bool) -> bool:
        """Take again the steps that were skipped for these errors. Return whether any succeeded."""
        count = len(self.done)
        for entry in [each for each in self._skipped if each[1].code in codes]:
            self._skipped.remove(entry)
            self._to_do.insert(0, entry[0])
            self._take_or_skip(is_last_try=is_last_try)
        return len(self.done) > count

    def _take_next(self, *, is_last_try: bool = False) -> None:
        """Take the next step, after lifting away whatever is in its way."""
        step = self._to_do[0]
        undone_placements: list[Step] = []
        if self._lifts_off_object(step):
            self._session.put_down_held()
        while lifts := self._lifts_off_object(step):
            self._require_feasible(step, lifts)
            undone_placements += self._lift(lifts[0])
        # Taking another object, or the set's other members first, is surer than a push.
        self._carry_out(step, may_push=is_last_try or not (step.batch or step.fallback_id))
        # Redo any earlier placement that was undone to uncover this step's object.
        for earlier in reversed(undone_placements if step.task is Task.PLACE else []):
            if all(each.object_id != earlier.object_id for each in self._to_do):
                self._to_do.insert(0, earlier)
                self._take_next()

    def _lifts_off_object(self, step: Step) -> list[Step]:
        """The lifts that uncover the step's object, unless it is held or in place already."""
        if self._session.holds(step) or self._executor.is_in_place(step):
            return []
        return uncovering.plan_lifts(step, self._session.scene)

    def _require_feasible(
        self, step: Step, lifts: list[Step], *, may_push: bool = True
    ) -> Step | None:
        """Dry-run ``step`` as after ``lifts``. Return the unasked push that it needs, if any."""
        primitive = MotionPrimitive.PLACE if self._session.holds(step) else MotionPrimitive.PICK
        scene = uncovering.scene_after_lifts(lifts, self._session.scene)
        if step.has_target and scene.find(step.target_id) is None:
            if step.push:
                return None
            step = replace(step, task=Task.PICK)  # A lift removes the target: check only the pick.
        if step.task is Task.POINT or step.push:
            primitive = MotionPrimitive.PUSH if step.push else MotionPrimitive.POINT
        try:
            self._session.check_feasible(primitive, step, scene)
        except EdgeVlaError as error:
            may_push &= error.code is ErrorCode.NOT_GRASPABLE and not step.push
            if may_push and (push := pushing.push_instead(self._session, step, scene)):
                return push
            raise
        return None

    def _lift(self, lift: Step) -> list[Step]:
        """Set an object aside, and return the earlier placement that this undoes, if any."""
        undone = [step for step, _ in self._placements if step.object_id == lift.object_id]
        user_names = (s.object_name for s in self.steps if s.object_id == lift.object_id)
        self._to_do.insert(0, replace(lift, object_name=next(user_names, lift.object_name)))
        self._carry_out(self._to_do[0])
        return [step for step in undone if step.relation is not Relation.ASIDE]

    def _carry_out(self, step: Step, *, may_push: bool = False) -> None:
        if len(self.done) >= MAX_STEPS_TAKEN:
            raise DisturbanceError(
                f"The table is still not as asked after {MAX_STEPS_TAKEN} steps."
            )
        was_in_place = self._executor.is_in_place(step)
        self._executor.carry_out(step, may_push=may_push)
        self.done.append(self._to_do.pop(0))
        self._tally.note_done(step, was_in_place=was_in_place)
        if step.task is not Task.POINT:
            # Once an object is moved on purpose, stop checking earlier placements of it or onto it.
            self._placements = [
                (earlier, scene)
                for earlier, scene in self._placements
                if not _supersedes(step, earlier, scene)
            ]
        if step.task is Task.PLACE:
            self._placements.append((step, self._session.scene))


def _supersedes(step: Step, earlier: Step, scene: Scene) -> bool:
    """Whether ``step`` moves the object, the target or the target's support of ``earlier``."""
    if not earlier.has_target:
        return step.object_id == earlier.object_id
    target = scene.entity(earlier.target_id)
    return step.object_id in (
        earlier.object_id,
        target.id,
        target.support_id,
        earlier.second_target_id,
    )
