"""Assembles the agent's event stream into drafts: goal records that are still in memory."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

from edge_vla_agent.records.entries import SceneEntry
from edge_vla_agent.records.log import GoalLog, Grounding, Look, Motion, PolicyEntry, ResultEntry
from edge_vla_agent.wording import quoted
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types import events
from edge_vla_common.types.chunks import FollowRequest
from edge_vla_common.types.motion import JointTrace
from edge_vla_common.types.result import Effects, InstructionResult, Outcome, Progress, Timings

MAX_OBSERVATION_BYTES = 48_000_000
"""A goal keeps the images of its observations up to this size: about 16 at 640 x 480."""

_MAX_PROMPT_CHARACTERS = 2000


@dataclass(eq=False)
class Draft:
    """The record of a goal that has ended, before it is stored.

    Attributes:
        observations: The observations whose images were kept, by `Look.number`.
        traces: The joint states of each motion, by the motion's index in ``log.events``.
    """

    log: GoalLog
    observations: dict[int, events.SceneObserved] = field(default_factory=dict)
    traces: dict[int, JointTrace] = field(default_factory=dict)


class DraftAssembler:
    """Groups events by goal, and returns each goal's draft when the goal ends.

    Without ``keep_images``, drafts have no camera or depth images, only each entity's own picture.
    """

    def __init__(self, *, keep_images: bool = True) -> None:
        self._keep_images = keep_images
        self._running: dict[str, _RunningGoal] = {}

    def add(self, event: events.Event) -> Draft | None:
        """Take the next event. A goal that has missed any event gives no draft."""
        if isinstance(event, events.EventsDropped):
            self._running.clear()
        elif isinstance(event, events.GoalStarted):
            self._running[event.goal_id] = _RunningGoal(event, self._keep_images)
        elif event.goal_id in self._running:
            if isinstance(event, events.GoalEnded):
                return self._running.pop(event.goal_id).finish(event)
            self._running[event.goal_id].add(event)
        return None

    def interrupted_logs(self, motion: events.MotionStarted) -> list[GoalLog]:
        """The logs to keep if the agent dies during this motion: its goal's and each caller's."""
        if not (goal := self._running.get(motion.goal_id)):
            return []
        request, progress = motion.request, goal.progress
        object_phrase = f" for {quoted(request.step.object_name)}" if request.step else ""
        step_phrase = f", in step {progress.step} of {progress.step_count}" if progress else ""
        message = (
            "The goal was interrupted, because the agent ended. Its last known motion was "
            f"{request.primitive.value}{object_phrase}{step_phrase}. "
            "Where the arm ended up is unknown."
        )
        return [
            self._running[goal_id].interrupted(motion.time_s, message, effects)
            for goal_id, effects in motion.effects.items()
            if goal_id in self._running
        ]


class _RunningGoal:
    """The log entries and images of one goal so far."""

    def __init__(self, start: events.GoalStarted, keep_images: bool) -> None:
        self._start, self._keep_images = start, keep_images
        self._entries: list[Look | Grounding | Motion] = []
        self._looks: list[Look] = []
        self._observations: dict[int, events.SceneObserved] = {}
        self._traces: dict[int, JointTrace] = {}
        self._deciding_look: int | None = None
        # The fields of the motion in progress, and its place in the log. Observations may be logged
        # after it while a policy still runs.
        self._motion: dict[str, Any] = {}
        self._motion_index = 0
        self.progress: Progress | None = None

    def add(self, event: events.Event) -> None:
        match event:
            case events.GoalProgressed():
                self.progress = event.progress
            case events.SceneObserved():
                self._add_look(event)
            case events.PlanGrounded():
                self._add_grounding(event)
            case events.MotionStarted(request=request):
                look = len(self._looks) - 1 if self._looks else None
                skill = request.primitive.value
                self._motion = {"look": look, "skill": skill, "step": request.step}
                if isinstance(request, FollowRequest):
                    prompt = request.prompt[:_MAX_PROMPT_CHARACTERS]
                    self._motion["policy"] = PolicyEntry(name=request.policy, prompt=prompt)
                self._motion_index = len(self._entries)
            case events.PolicyActed() if policy := self._motion.get("policy"):
                policy.chunks += 1
            case events.JointsMeasured():
                self._traces[self._motion_index] = event.trace
            case events.MotionEnded():
                motion = Motion(**self._entry_fields(event), **self._motion)
                self._entries.insert(self._motion_index, motion)

    def finish(self, end: events.GoalEnded) -> Draft:
        log = GoalLog(
            **vars(self._start),
            started_at=datetime.fromtimestamp(self._start.time_s, timezone.utc),
            ended_at=datetime.fromtimestamp(end.time_s, timezone.utc),
            result=ResultEntry.model_validate(end.result.to_json()),
            events=self._entries,
            parameters=end.node_parameters,
        )
        return Draft(log, self._observations, self._traces)

    def interrupted(self, time_s: float, message: str, effects: Effects) -> GoalLog:
        result = InstructionResult(
            instruction=self._start.instruction,
            outcome=Outcome.FAILED,
            code=ErrorCode.NOT_READY,
            message=message,
            steps_done=max(self.progress.step - 1, 0) if self.progress else 0,
            retries=self.progress.retries if self.progress else 0,
            timings=Timings(total_s=time_s - self._start.time_s),
            **vars(effects),
        )
        log = self.finish(events.GoalEnded(time_s=time_s, result=result)).log
        log.interrupted = True
        return log

    def _add_look(self, event: events.SceneObserved) -> None:
        self._entries.append(look := Look(**self._entry_fields(event)))
        if event.scene:
            look.number = len(self._looks)
            self._looks.append(look)
            self._keep_observation(event)

    def _add_grounding(self, event: events.PlanGrounded) -> None:
        if not self._looks:  # A skill has grounded in a scene that another call observed.
            self._add_look(events.SceneObserved(time_s=event.time_s, scene=event.scene))
        number = len(self._looks) - 1
        if not any(isinstance(each, Grounding) and each.steps for each in self._entries):
            self._deciding_look = number
        # Store the scene as the model saw it, which includes any held object.
        self._keep_observation(replace(self._observations[number], scene=event.scene))
        self._looks[number].scene = SceneEntry.model_validate(event.scene)
        self._entries.append(Grounding(**self._entry_fields(event), look=number))

    def _keep_observation(self, observation: events.SceneObserved) -> None:
        number, kept = len(self._looks) - 1, self._observations
        if observation.scene and not self._keep_images:
            observation = replace(
                observation, scene=observation.scene.without_images(), depth_m=None
            )
        kept[number] = observation
        # The latest observation and the one that decided the plan are always kept.
        droppable = [each for each in kept if each not in (number, self._deciding_look)]
        while droppable and sum(each.size_bytes for each in kept.values()) > MAX_OBSERVATION_BYTES:
            del kept[droppable.pop()]

    def _entry_fields(self, event: events.RequestEnded) -> dict[str, Any]:
        """An event's fields in the log's form. Each kind of entry takes those that it declares."""
        return vars(event) | {
            "start_s": round(event.time_s - event.duration_s - self._start.time_s, 4),
            "duration_s": round(event.duration_s, 4),
            "code": event.code.name,
        }
