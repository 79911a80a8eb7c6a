"""Assembles the agent's event stream into drafts: goal records that are still in memory."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

from edge_vla_agent.records.entries import SceneEntry, StepEntry
from edge_vla_agent.records.log import GoalLog, Grounding, Look, Motion, PolicyEntry, ResultEntry
from edge_vla_common.types import events
from edge_vla_common.types.chunks import FollowRequest
from edge_vla_common.types.motion import JointTrace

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
    """Sorts events by goal, and gives each goal's draft when the goal ends.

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


class _RunningGoal:
    """The log entries and images of one goal so far."""

    def __init__(self, start: events.GoalStarted, keep_images: bool) -> None:
        self._start, self._keep_images = start, keep_images
        self._entries: list[Look | Grounding | Motion] = []
        self._looks: list[Look] = []
        self._observations: dict[int, events.SceneObserved] = {}
        self._traces: dict[int, JointTrace] = {}
        self._deciding_look: int | None = None
        self._motion_index = 0

    def add(self, event: events.Event) -> None:
        match event:
            case events.SceneObserved():
                self._add_look(event)
            case events.PlanGrounded():
                self._add_grounding(event)
            case events.MotionStarted():
                self._start_motion(event)
            case events.PolicyActed() if policy := self._motion.policy:
                policy.chunks += 1
            case events.JointsMeasured():
                self._traces[self._motion_index] = event.trace
            case events.MotionEnded():
                self._entries[self._motion_index] = Motion(
                    **dict(self._motion)
                    | self._request_fields(event)
                    | {
                        "planned_tool_to_base": event.planned_tool_to_base,
                        "reached_tool_to_base": event.reached_tool_to_base,
                        "planning_s": event.planning_s,
                    }
                )

    def finish(self, end: events.GoalEnded) -> Draft:
        log = GoalLog(
            **{name: value for name, value in vars(self._start).items() if name != "time_s"},
            started_at=datetime.fromtimestamp(self._start.time_s, timezone.utc),
            ended_at=datetime.fromtimestamp(end.time_s, timezone.utc),
            result=ResultEntry.model_validate(end.result.to_json()),
            events=self._entries,
            parameters=end.node_parameters,
        )
        return Draft(log, self._observations, self._traces)

    @property
    def _motion(self) -> Motion:
        """The latest motion. Observations may follow it in the log while a policy still runs."""
        motion = self._entries[self._motion_index]
        assert isinstance(motion, Motion)
        return motion

    def _add_look(self, event: events.SceneObserved) -> None:
        self._entries.append(look := Look(**self._request_fields(event)))
        if event.scene:
            look.number = len(self._looks)
            self._looks.append(look)
            self._set_latest_observation(event)

    def _add_grounding(self, event: events.PlanGrounded) -> None:
        if not self._looks:  # A skill has grounded in a scene that another call observed.
            self._add_look(events.SceneObserved(time_s=event.time_s, scene=event.scene))
        number = len(self._looks) - 1
        if not any(isinstance(each, Grounding) and each.steps for each in self._entries):
            self._deciding_look = number
        # Store the scene as the model saw it, which includes any held object.
        self._set_latest_observation(replace(self._observations[number], scene=event.scene))
        self._entries.append(
            Grounding(
                **self._request_fields(event),
                look=number,
                steps=[StepEntry.model_validate(step) for step in event.steps],
                model_replies=list(event.model_replies),
            )
        )

    def _start_motion(self, event: events.MotionStarted) -> None:
        request, self._motion_index = event.request, len(self._entries)
        motion = Motion(
            start_s=round(event.time_s - self._start.time_s, 4),
            look=len(self._looks) - 1 if self._looks else None,
            skill=request.primitive.value,
            step=StepEntry.model_validate(request.step) if request.step else None,
        )
        if isinstance(request, FollowRequest):
            prompt = request.prompt[:_MAX_PROMPT_CHARACTERS]
            motion.policy = PolicyEntry(name=request.policy, prompt=prompt)
        self._entries.append(motion)

    def _set_latest_observation(self, observation: events.SceneObserved) -> None:
        number, kept = len(self._looks) - 1, self._observations
        self._looks[number].scene = SceneEntry.model_validate(observation.scene)
        if observation.scene and not self._keep_images:
            observation = replace(
                observation, scene=observation.scene.without_images(), depth_m=None
            )
        kept[number] = observation
        # The latest observation and the one that decided the plan are always kept.
        droppable = [each for each in kept if each not in (number, self._deciding_look)]
        while droppable and sum(each.size_bytes for each in kept.values()) > MAX_OBSERVATION_BYTES:
            del kept[droppable.pop()]

    def _request_fields(self, event: events.RequestEnded) -> dict[str, Any]:
        return {
            "start_s": round(event.time_s - event.duration_s - self._start.time_s, 4),
            "duration_s": round(event.duration_s, 4),
            "code": event.code.name,
            "message": event.message,
            "arm": event.arm,
        }
