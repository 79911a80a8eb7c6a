"""Executes one step of a plan: move, verify with the sensors, and retry within a budget."""

from dataclasses import replace

from edge_vla_agent.executive import disturbance, hidden_inside, pushing, verification
from edge_vla_agent.executive.disturbance import DisturbanceError
from edge_vla_agent.executive.robot_session import RobotSession
from edge_vla_agent.executive.turning import TurnTracker
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.wording import quoted
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import Transform, invert
from edge_vla_common.scene_analysis.stacking import needs_shallow_grasp
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import Phase
from edge_vla_common.types.scene import Entity, Scene

RETRYABLE = frozenset(
    {ErrorCode.EMPTY_GRASP, ErrorCode.OBJECT_DROPPED, ErrorCode.NO_PATH, ErrorCode.NOT_VERIFIED}
)
"""Errors that a new observation and another try may overcome."""


class StepExecutor:
    """Carries out steps until the sensors confirm them.

    Attributes:
        step: The step that was begun last.
        tries: How many times that step has been tried.
        retry_causes: The message of each failure that led to a retry, over all steps.
        is_release_unverified: Whether the object was released, and not yet confirmed in place.
        remarks: What the camera could not confirm, and the pushes that nobody asked for.
    """

    def __init__(self, session: RobotSession, parameters: AgentParameters) -> None:
        self.step: Step | None = None
        self.tries = 0
        self.retry_causes: list[str] = []
        self.is_release_unverified = False
        self.remarks: list[str] = []
        self._turns: list[TurnTracker] = []  # They outlast a failure: the step may be taken again.
        self._has_dropped = False  # Whether the object fell, and the table is still unchecked.
        self._session, self._max_retries = session, parameters.max_retries
        self._tolerances = parameters.tolerances

    def is_in_place(self, step: Step) -> bool:
        """Whether the latest scene shows a ``PLACE`` step to be done already."""
        return step.task is Task.PLACE and not self._session.holds(step) and not self._flaw(step)

    def carry_out(self, step: Step, *, may_push: bool = False) -> None:
        """With ``may_push``, an object that cannot be gripped is pushed, if that helps."""
        try:
            self._try(step)
        except EdgeVlaError as error:
            session = self._session
            is_ungripped = error.code is ErrorCode.NOT_GRASPABLE and not session.is_scene_stale
            if not (may_push and is_ungripped) or step.push:
                raise
            if (push := pushing.push_instead(session, step, session.scene)) is None:
                raise
            scene = session.scene
            try:
                if push.task is Task.PICK:
                    pushing.push_once(session, push, self._require_undisturbed)
                else:
                    self._try(push)
            finally:
                if session.is_scene_stale or session.scene is not scene:  # The arm has pushed.
                    self.remarks.append(pushing.remark_on(push, is_done=True))
            if push.task is Task.PICK:
                self._try(step)

    def _try(self, step: Step) -> None:
        attempt = {Task.PLACE: self._place, Task.PICK: self._pick_up, Task.POINT: self._point}
        self.step, self.tries, self._has_dropped = step, 0, False
        while True:
            self.tries += 1
            try:
                if self.tries > 1:
                    self.recover(step)
                self.is_release_unverified = False
                (self._push if step.push else attempt[step.task])(step)
                if turn := self._turn_of(step):
                    turn.is_done = True
                    remark = turn.remark(self._session.scene.entity(step.object_id))
                    self.remarks += [remark] if remark else []
                return
            except EdgeVlaError as error:
                self._has_dropped |= error.code is ErrorCode.OBJECT_DROPPED
                is_final = isinstance(error, DisturbanceError | pushing.PushError)
                is_retryable = error.code in RETRYABLE and not is_final
                # The control node halts a motion if the camera stalls. A retry awaits new frames.
                is_retryable |= (
                    error.code is ErrorCode.STALE_CAMERA and not self._session.arm.at_home
                )
                if not is_retryable or self.tries > self._max_retries:
                    raise
                self.retry_causes.append(error.message)

    def recover(self, step: Step) -> None:
        """After a failure, go home, observe again, and check that nothing was pushed."""
        before = self._session.scene
        self._session.go_home_and_observe()
        # Check now: later checks compare against the new scene, and would miss the damage.
        if self._session.has_touched:
            self._require_undisturbed(step, before, anywhere=self._has_dropped)
            self._has_dropped = False
            if disturbance.is_mistaken(step, before, self._session.scene):
                raise DisturbanceError(
                    f"I cannot tell where {quoted(step.object_name)} has gone. Check the table."
                )

    def _place(self, step: Step) -> None:
        session = self._session
        if self.is_in_place(step):
            return
        before, release_pose = self._carry(step)
        self.is_release_unverified = True
        session.go_home_and_observe(Phase.VERIFYING)
        self._require_undisturbed(step, before)
        released = self._as_released(step, before, release_pose)
        if self._is_hidden_inside(step, before, released):
            return
        self._require_placed(step)

        thing = session.scene.entity(step.object_id)
        earlier_state = before.find(step.object_id)
        if earlier_state and verification.is_perched(
            step, earlier_state, session.scene, self._tolerances
        ):
            raise DisturbanceError(
                f"{quoted(step.object_name)} has not gone down into {quoted(step.target_name)}. "
                "Check the table."
            )
        if released and disturbance.shift_m(released, thing) > self._tolerances.displacement_m:
            # The object is not where it was released, so it may still be rolling.
            session.observe(Phase.VERIFYING)
            if self._is_hidden_inside(step, before, thing):
                return
            self._require_placed(step)
            shift_m = disturbance.shift_m(thing, session.scene.entity(step.object_id))
            if shift_m > self._tolerances.edge_margin_m:
                raise EdgeVlaError(
                    ErrorCode.NOT_VERIFIED, f"{quoted(step.object_name)} has not come to rest."
                )
        self.is_release_unverified = False

    def _as_released(self, step: Step, before: Scene, pose: Transform | None) -> Entity | None:
        """The object as it was in the fingers, with the tool at the pose of the release."""
        thing, grasp = before.find(step.object_id), self._session.held_object.grasp_to_base
        return thing.moved(pose @ invert(grasp)) if thing and pose is not None else None

    def _is_hidden_inside(self, step: Step, before: Scene, last_known: Entity | None) -> bool:
        """Whether the object is out of view in its container. Raise if it may be elsewhere."""
        session, name = self._session, quoted(step.object_name)
        if step.relation is not Relation.IN or self._is_in_view(step):
            return False
        doubt = hidden_inside.doubt(step, last_known, before, session.scene, self._tolerances)
        if step.turn_rad is not None:
            doubt = doubt or "I cannot check its turn"
        unseen = f"I cannot see {name} in {quoted(step.target_name)}"
        if doubt:
            session.observe(Phase.VERIFYING)  # The segmenter may have missed it once.
            if self._is_in_view(step):
                return False
            raise DisturbanceError(f"{unseen} or anywhere else, and {doubt}. Check where it is.")
        self.remarks.append(
            f"{unseen}, whose wall hides the bottom. It was below the rim when I let go or last "
            "saw it, and nothing else has changed."
        )
        self.is_release_unverified = False
        return True

    def _push(self, step: Step) -> None:
        self._session.put_down_held()
        for _ in range(pushing.MAX_PUSHES):
            if not self._flaw(step):
                return
            self._require_in_view(step)
            pushing.push_once(self._session, step, self._require_undisturbed)
        if flaw := self._flaw(step):
            raise pushing.PushError(f"After {pushing.MAX_PUSHES} pushes, {flaw}.")

    def _carry(self, step: Step) -> tuple[Scene, Transform | None]:
        """Pick and release. Return the scene before, and the pose planned for the release."""
        session, held = self._session, self._session.held_object
        was_held = session.holds(step)
        if not was_held:
            session.put_down_held()
            self._require_in_view(step)
        before, turn = session.scene, self._begin_turn(step)
        request = replace(step, turn_rad=turn.remaining_rad) if turn else step
        self._pick(request)
        if turn:
            turn.note_grasp()
        try:
            if not was_held and needs_shallow_grasp(step, before):
                # The release height depends on the object's height. That can be measured only after
                # the pick, when the camera sees the surface that the object was resting on.
                session.go_home_and_observe()
            result = session.run(MotionPrimitive.PLACE, request)
        except EdgeVlaError:
            if turn and not session.holds(step):
                turn.note_release(held.grasp_to_base, session.arm.tool_to_base, is_drop=True)
            raise
        if turn:
            turn.note_release(held.grasp_to_base, result.arm.tool_to_base, is_drop=False)
        return before, result.planned_tool_to_base

    def _turn_of(self, step: Step) -> TurnTracker | None:
        return next((each for each in self._turns if each.follows(step)), None)

    def _begin_turn(self, step: Step) -> TurnTracker | None:
        """The tracker of a step that has a turn, brought up to date for another try."""
        session, picked = self._session, self._session.held_object.entity
        if step.turn_rad is None:
            return None
        is_held = session.holds(step) and picked is not None and picked.id == step.object_id
        thing = picked if picked and is_held else session.scene.entity(step.object_id)
        if (turn := self._turn_of(step)) is None:
            self._turns.append(turn := TurnTracker(step, thing))
        if is_held:
            return turn
        if flaw := turn.lasting_flaw(thing):
            raise DisturbanceError(f"I cannot finish the turn: {flaw}.")
        turn.note_pick(thing)
        return turn

    def _flaw(self, step: Step) -> str | None:
        """None if the latest scene shows the step's place and turn, or else why it does not."""
        scene = self._session.scene
        if flaw := verification.placement_flaw(step, scene, self._tolerances):
            return flaw
        if step.turn_rad is None:
            return None
        thing = scene.entity(step.object_id)
        return (self._turn_of(step) or TurnTracker(step, thing)).flaw(thing)

    def _require_undisturbed(
        self, step: Step, before: Scene, after: Scene | None = None, *, anywhere: bool = False
    ) -> None:
        after = after or self._session.scene
        moved = disturbance.disturbed(step, before, after, self._tolerances, anywhere=anywhere)
        if bystander := next(moved, None):
            raise DisturbanceError(
                f"While moving {quoted(step.object_name)} I pushed the thing at pixel "
                f"{list(bystander.pixel)}. Check the table."
            )

    def _require_placed(self, step: Step) -> None:
        if flaw := self._flaw(step):
            raise EdgeVlaError(ErrorCode.NOT_VERIFIED, f"I looked again, and {flaw}.")

    def _pick_up(self, step: Step) -> None:
        """Pick, as a step of its own. No later look would show a neighbour that has fallen."""
        session = self._session
        if session.holds(step):
            return
        self._pick(step)
        if disturbance.is_crowded(session.scene.entity(step.object_id), session.scene):
            self._require_undisturbed(step, session.scene, session.glance())
            if not session.holds(step):
                raise EdgeVlaError(
                    ErrorCode.OBJECT_DROPPED, f"The hand has dropped {quoted(step.object_name)}."
                )

    def _pick(self, step: Step) -> None:
        session = self._session
        if session.holds(step):
            return
        session.put_down_held()
        self._require_in_view(step)
        if step.has_target and session.scene.find(step.target_id) is None:
            raise _lost_error(step.target_name)
        session.held_object.remember(session.scene.entity(step.object_id))
        result = session.run(MotionPrimitive.PICK, step)
        reached = result.reached_tool_to_base  # The arm itself may have lifted the object since.
        session.held_object.grasp_to_base = result.arm.tool_to_base if reached is None else reached
        if not session.holds(step):
            raise EdgeVlaError(
                ErrorCode.EMPTY_GRASP, f"The hand does not hold {quoted(step.object_name)}."
            )

    def _point(self, step: Step) -> None:
        session = self._session
        session.put_down_held()
        self._require_in_view(step)
        arm = session.run(MotionPrimitive.POINT, step).arm
        if not verification.is_pointing_at(arm, session.scene.entity(step.object_id)):
            raise EdgeVlaError(
                ErrorCode.NOT_VERIFIED, f"The hand is not over {quoted(step.object_name)}."
            )

    def _is_in_view(self, step: Step) -> bool:
        entity = self._session.scene.find(step.object_id)
        return entity is not None and entity.visible_fraction > 0

    def _require_in_view(self, step: Step) -> None:
        if not self._is_in_view(step):
            raise _lost_error(step.object_name)


def _lost_error(name: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.ENTITY_LOST, f"I can no longer see {quoted(name)}.")
