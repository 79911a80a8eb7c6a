"""Wraps the robot for one goal or skill call, adding permissions, site rules and events."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from edge_vla_agent.executive.goal import GoalPublisher
from edge_vla_agent.executive.rule_consent import Consent, Consents
from edge_vla_agent.executive.tally import Tally
from edge_vla_agent.memory_backlog import Backlogs
from edge_vla_agent.protocols import Connection, OnStage, RequestDetails, Steering
from edge_vla_agent.site_rules import ProtectedObjectFinder, dry_run_later_steps
from edge_vla_agent.skills import AgentServices, InstructionHandler
from edge_vla_agent.skills.context import Chooser
from edge_vla_agent.teaching.attention import Attention
from edge_vla_agent.teaching.models import TaughtModels
from edge_vla_agent.teaching.teacher import keep_confirmed_views
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types import events
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.embodiment import Capability
from edge_vla_common.types.motion import ArmState, MotionPrimitive, MotionRequest, MotionResult
from edge_vla_common.types.plan import Plan, Step, Task
from edge_vla_common.types.result import is_declined
from edge_vla_common.types.scene import DepthImage, Scene

# Motions that stay allowed when protected objects cannot be recognised, so the arm can retreat.
# What the reasoning node answers to a "no", with or without an open question.
_DECLINED_CODES = (ErrorCode.PROHIBITED, ErrorCode.NOT_UNDERSTOOD, ErrorCode.UNSUPPORTED)
_RETREATS = (MotionPrimitive.HOME, MotionPrimitive.OPEN, MotionPrimitive.PUT_BACK)


@dataclass(eq=False, kw_only=True)
class GoalRobot:
    """Implements `Robot`. It enforces ``may_move`` and dry runs, even if a skill ignores them.

    It also marks the protected objects in scenes for the control node. That node enforces the
    rules but cannot recognise objects, so it treats all entities of an unmarked scene as protected.

    Attributes:
        tally: Counts what is moved, touched and dropped, from each plan, motion and observation.
        await_record: Waits for the goal's provisional record. Called before the first motion.
        wants_depth: Whether an event sink wants depth images. Only goals that may move get them.
        add_taught: Adds the taught names' matches to a scene, for an instruction.
        handlers: Plug-ins that may ground an instruction in place of the reasoning node.
        choose: If given, it supplies the steps, and the instruction is not interpreted.
        motion_callbacks: Called before each real motion, and may raise to veto it.
        has_moved: Whether the robot may have touched anything. Going home does not count.
    """

    agent: AgentServices
    connection: Connection
    publisher: GoalPublisher
    tally: Tally
    await_record: Callable[[], object] = lambda: None
    may_move: bool = False
    wants_depth: bool = False
    add_taught: Callable[[Scene, str, CancelToken], Scene] = lambda scene, *_: scene
    handlers: Sequence[InstructionHandler] = ()
    choose: Chooser | None = None
    motion_callbacks: Sequence[Callable[[MotionRequest], None]] = ()
    has_moved: bool = False

    def __post_init__(self) -> None:
        self._goal, self._details = self.publisher.goal, RequestDetails()
        self._robot = self.connection.robot(self._details)
        self._finder = self.agent.shared(ProtectedObjectFinder)
        self._steps: tuple[Step, ...] = ()  # The latest plan.
        self._dry_run_consent: Consent | None = None
        self._rule_question = ""  # The text of the ``never_move`` question that this goal raised.
        self._rules_report, self._has_awaited_record = "", False

    def with_report(self, message: str, *, is_done: bool, report_first: bool = False) -> str:
        """Append, or prepend, the effects and the site rules' matches to a result's message."""
        parts = (self.tally.summary(is_done=is_done), self._rules_report)
        # The message of a nested goal may already contain a part.
        report = [part for part in parts if part not in message]
        return " ".join([*report, message] if report_first else [message, *report]).strip()

    def close_unreported_question(self, message: str) -> None:
        """Close this goal's rule question if another error has replaced it in the result.

        Otherwise a later "yes" would answer a question that the user never saw.
        """
        if self._rule_question and self._rule_question not in message:
            self.agent.shared(Consents).of(self._goal.conversation_id).question = None

    def arm_state(self) -> ArmState:
        return self._robot.arm_state()

    def observe(self, cancel: CancelToken) -> Scene:
        self._details.wants_depth, self._details.depth_m = self.may_move and self.wants_depth, None
        with self._request(events.SceneObserved) as fields:
            scene = self._robot.observe(cancel)
            fields.update(scene=scene, depth_m=self._details.depth_m)
        self.agent.shared(Attention).note_scene(scene)
        self.tally.note_scene(scene, lambda earlier: self._labels(earlier, cancel))
        return scene

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        self._details.model_replies = self._details.findings = ()
        with self._request(events.PlanGrounded) as fields:
            try:
                plan = self._plan(instruction, scene, conversation_id, cancel)
                self._steps = plan.steps
                self.tally.note_plan(plan.steps)
                self._check_plan(plan, scene, cancel)
            finally:
                fields.update(scene=scene, model_replies=self._details.model_replies)
                fields.update(findings=self._details.findings)
            fields.update(steps=plan.steps, model_replies=plan.model_replies)
        return plan

    def run(self, request: MotionRequest, cancel: CancelToken, on_stage: OnStage) -> MotionResult:
        with self._motion(request) as fields:
            scene = self._scene_for_control(request, cancel)
            request = replace(request, scene=scene, dry_run=request.dry_run or self._goal.dry_run)
            self._authorise(request)
            result = self._robot.run(request, cancel, on_stage)
            fields["planning_s"] = result.planning_s
            self._details.tool_poses = result.planned_tool_to_base, result.reached_tool_to_base
        return result

    @contextmanager
    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: OnStage
    ) -> Iterator[Steering]:
        def annotate(scene: Scene | None) -> Scene | None:
            return self._annotate(scene, cancel) if scene else None

        with self._motion(request):
            request = replace(request, scene=annotate(request.scene))
            if self.may_move and (self._goal.dry_run or request.dry_run):
                raise InputError("A policy has no dry run, since each step depends on the last.")
            self._authorise(request)
            with self._robot.follow(request, cancel, on_stage) as steering:
                yield _GoalSteering(steering, self.publisher, annotate)

    def require_may_move(self) -> None:
        if not self.may_move:
            raise ConfigurationError(
                f"The skill {self._goal.skill} may not use the arm. Give it the effect MOVES."
            )

    def require_capabilities(self, subject: str, needs: Iterable[Capability]) -> None:
        """Raise ``UNSUPPORTED`` if the robot lacks any capability that ``subject`` needs."""
        # Skip the check until the robot is announced. The control node cannot move before that.
        if (body := self.connection.body_features()) and (
            missing := set(needs) - body.capabilities
        ):
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                f"{subject} needs capabilities that the robot {body.name} lacks: "
                f"{', '.join(sorted(missing))}. "
                f"The robot has: {', '.join(sorted(body.capabilities)) or 'none'}.",
            )

    def _plan(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        if self.may_move:
            # A dry run uses a copy of the consent, so that its reply leaves the question open.
            if self._goal.dry_run:
                self._dry_run_consent = replace(self._consent)

            def read_reply() -> bool | None:
                # Preselected steps never count as a yes.
                return None if self.choose else self.agent.models.read(instruction, cancel).agrees

            if agreed_steps := self._consent.take_reply(
                read_reply, scene, self.agent.parameters, self.tally.root_goal_id
            ):
                return Plan(agreed_steps)
        if self.choose:
            return Plan(tuple(self.choose(scene)))
        for handler in self.handlers:
            silent_publisher = GoalPublisher(self._goal, publish=lambda _: None)
            read_only_robot = GoalRobot(
                agent=self.agent,
                connection=self.connection,
                publisher=silent_publisher,
                tally=self.tally,
            )
            if steps := handler.ground(self.agent, read_only_robot, instruction, scene, cancel):
                return Plan(tuple(steps))
        consent = self.agent.shared(Consents).of(self._goal.conversation_id)
        if consent.is_reasoning_question_closed(self.tally.root_goal_id):
            # A language model may find a yes in any words, so decline the node's question first.
            try:
                self._robot.ground("no", scene, self._goal.conversation_id, cancel)
            except EdgeVlaError as error:
                if error.code not in _DECLINED_CODES:
                    raise
        is_open = consent.reasoning_asked_in and not consent.is_reasoning_question_closed(
            self.tally.root_goal_id
        )
        is_yes = is_open and self.agent.models.read(instruction, cancel).agrees
        agreed_to = consent.asked_about if is_yes else ""
        consent.reasoning_asked_in, consent.is_superseded = "", False
        scene = self.add_taught(scene, instruction, cancel)
        try:
            plan = self._robot.ground(instruction, scene, conversation_id, cancel)
        except EdgeVlaError as error:
            if error.code is ErrorCode.NEEDS_CONFIRMATION:
                consent.reasoning_asked_in = self.tally.root_goal_id
                consent.asked_about = agreed_to or instruction
            raise
        if agreed_to and not self._goal.dry_run and isinstance(self.agent.models, TaughtModels):
            kept = keep_confirmed_views(self.agent.models, agreed_to, plan.steps, scene, cancel)
            plan = replace(plan, remark=" ".join([plan.remark, *kept]).strip())
        return plan

    def _check_plan(self, plan: Plan, scene: Scene, cancel: CancelToken) -> None:
        """Refuse a whole plan up front if a step needs a missing capability or breaks a rule."""
        needs = [Capability.ARM for _ in plan.steps]
        needs += [Capability.GRIPPER for step in plan.steps if step.task is not Task.POINT]
        self.require_capabilities("That instruction", needs)
        rules = self._finder.rules
        if self.may_move and plan.steps and (rules.keep_out or rules.never_move):
            scene = self._annotate(scene, cancel)
            self._require_movable(plan.steps, scene)
            dry_run_later_steps(self._robot, plan.steps, scene, cancel)

    def _scene_for_control(self, request: MotionRequest, cancel: CancelToken) -> Scene | None:
        """The request's scene with its protected objects marked. Picking one of them is refused."""
        scene, is_retreat = request.scene, request.primitive in _RETREATS
        if scene is None:
            # A move to a pose needs the table's height, even where no rule needs a scene.
            is_move_to_pose = request.primitive is MotionPrimitive.MOVE_TO_POSE
            if is_retreat or not (is_move_to_pose or self._finder.rules.file):
                return None
            scene = self._robot.observe(cancel)
        try:
            scene = self._annotate(scene, cancel)
        except EdgeVlaError as error:
            if not (is_retreat and error.code is ErrorCode.RULE_VIOLATED):
                raise
        if request.step and request.primitive in (MotionPrimitive.PICK, MotionPrimitive.PUSH):
            self._require_movable([request.step], scene)
        return scene

    @property
    def _consent(self) -> Consent:
        return self._dry_run_consent or self.agent.shared(Consents).of(self._goal.conversation_id)

    def _annotate(self, scene: Scene, cancel: CancelToken) -> Scene:
        """Mark the rules' matches, and possible matches that the user has not agreed to move."""
        scene = self._finder.annotate(scene, self.agent.models, cancel, self._consent.covers)
        self._rules_report = self._rules_report or self._finder.report(scene)
        return scene

    def _require_movable(self, steps: Sequence[Step], scene: Scene) -> None:
        """Refuse if a rule forbids any step. Otherwise ask about the first possible match."""
        # Check every step first, so that a refusal takes precedence over a question.
        doubts = [
            (step, self._finder.doubt_about(step, scene, self._consent.covers)) for step in steps
        ]
        for step, doubt in doubts:
            if doubt:
                # Even a dry run opens the question in the conversation, so it can be answered.
                consent = self.agent.shared(Consents).of(self._goal.conversation_id)
                remaining = [each for each in self._steps if each not in self.tally.steps_done]
                question = consent.ask(
                    doubt, step, remaining or steps, scene, self.tally.root_goal_id
                )
                self._rule_question = question.message
                raise question

    def _labels(self, scene: Scene, cancel: CancelToken) -> dict[int, str]:
        with suppress(EdgeVlaError):  # An unlabelled entity is named by its pixel.
            answer = self.agent.models.describe(scene, cancel)
            return {each.entity_id: each.label for each in answer.entity_labels}
        return {}

    def _sensed_arm(self) -> ArmState | None:
        with suppress(EdgeVlaError):  # The control node may not be up yet.
            if (arm := self.arm_state()).is_current:
                return arm
        return None

    def _authorise(self, request: MotionRequest) -> None:
        self.require_may_move()
        for on_motion in () if request.dry_run else self.motion_callbacks:
            on_motion(request)
        key = self.agent.parameters.robot_key
        if key and not request.dry_run and request.primitive is not MotionPrimitive.HOME:
            self.agent.shared(Backlogs).of(key).before_motion(self._goal.goal_id)

    @contextmanager
    def _motion(self, request: MotionRequest) -> Iterator[dict[str, Any]]:
        """Publish a motion's start, its joint states and its end, around the block."""
        details, had_moved = self._details, self.has_moved
        is_real = self.may_move and not (self._goal.dry_run or request.dry_run)
        details.tool_poses, details.joint_trace = (None, None), None
        self.has_moved |= is_real and request.primitive is not MotionPrimitive.HOME
        effects = self.tally.effects_by_goal if is_real else {}
        self.publisher.emit(events.MotionStarted, request=request, effects=effects)
        if is_real and not self._has_awaited_record:
            self.await_record()
            self._has_awaited_record = True
        arm_before, code = self._sensed_arm(), ErrorCode.OK
        with self._request(events.MotionEnded) as fields:
            try:
                yield fields
            except EdgeVlaError as error:
                code = error.code
                if is_declined(code):
                    self.has_moved = had_moved
                raise
            finally:
                if is_real and request.step and not is_declined(code):
                    self.agent.shared(Attention).note_handled(request.step.object_id)
                if is_real:
                    self.tally.note_motion(request, arm_before, self._sensed_arm(), code)
                fields["planned_tool_to_base"], fields["reached_tool_to_base"] = details.tool_poses
                if details.joint_trace:
                    self.publisher.emit(events.JointsMeasured, trace=details.joint_trace)

    @contextmanager
    def _request(self, event_type: type[events.RequestEnded]) -> Iterator[dict[str, Any]]:
        """Time the block, then publish its outcome together with the fields that it filled in."""
        fields: dict[str, Any] = {}
        started_s = self.publisher.now_s()
        try:
            yield fields
        except EdgeVlaError as error:
            fields.update(code=error.code, message=error.message)
            raise
        except Exception as error:
            fields.update(code=ErrorCode.INTERNAL_ERROR, message=repr(error))
            raise
        finally:
            ended_s = self.publisher.now_s()
            fields["arm"] = self._sensed_arm()
            self.publisher.emit(
                event_type, time_s=ended_s, duration_s=ended_s - started_s, **fields
            )


@dataclass(frozen=True)
class _GoalSteering:
    """Publishes a policy's frames and actions, and marks the protected objects in its scenes."""

    steering: Steering
    publisher: GoalPublisher
    annotate: Callable[[Scene | None], Scene | None]

    def state(self) -> FollowState:
        return self.steering.state()

    def send(self, chunk: Chunk, scene: Scene | None) -> None:
        self.publisher.emit(events.PolicyActed, chunk=chunk)
        self.steering.send(chunk, self.annotate(scene))

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        scene, depth_m = self.steering.look(perceive=perceive, with_depth=with_depth)
        for view in scene.views:
            view_depth_m = depth_m if view is scene.views[0] else None
            self.publisher.emit(
                events.FrameCaptured, stamp_s=scene.stamp_s, view=view, depth_m=view_depth_m
            )
        return scene, depth_m
