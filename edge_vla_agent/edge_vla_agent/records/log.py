"""The schema of ``record.json``: one goal, its result, and each request made to another node."""

from typing import Annotated, Any, Final, Literal

from pydantic import AwareDatetime, Field, model_validator

from edge_vla_agent.records.entries import ArmEntry, Entry, Pose, SceneEntry, StepEntry

FORMAT = 1
KIND: Final = "edge-vla goal record"


class RequestEntry(Entry):
    """One request to another node.

    Attributes:
        start_s: Wall-clock time since the goal began.
        code: ``OK``, or the name of the error code that ``message`` explains.
        arm: The arm's state when the request ended, if control had reported one.
    """

    start_s: float
    duration_s: float = 0.0
    code: str = "OK"
    message: str = ""
    arm: ArmEntry | None = None


class Look(RequestEntry):
    """An observation. Successful ones are numbered from 0, and ``look-N.*`` holds their images."""

    event: Literal["look"] = "look"
    number: int | None = None
    scene: SceneEntry | None = None


class Grounding(RequestEntry):
    """A request to turn the instruction into steps, in the scene of observation ``look``."""

    event: Literal["grounding"] = "grounding"
    look: int
    steps: list[StepEntry] = Field(default_factory=list)
    model_replies: list[str] = Field(default_factory=list)
    findings: list[str] = Field(default_factory=list)


class PolicyEntry(Entry):
    """The policy that drove a motion, and how many action chunks were sent to the arm."""

    name: str
    prompt: str
    chunks: int = 0


class Motion(RequestEntry):
    """The motion primitive named by ``skill``, planned in the scene of observation ``look``."""

    event: Literal["motion"] = "motion"
    look: int | None
    skill: str
    step: StepEntry | None = None
    planned_tool_to_base: Pose | None = None
    reached_tool_to_base: Pose | None = None
    planning_s: float = 0.0
    policy: PolicyEntry | None = None


class ResultEntry(Entry):
    """The goal's result as ``--json`` prints it, without the fields that are stored elsewhere."""

    outcome: str
    code: str
    message: str
    steps_done: int
    retries: int
    timings: dict[str, float]
    # These three are None in a record written by a version that did not count them.
    moved: list[str] | None = None
    touched: list[str] | None = None
    drops: int | None = None


class GoalLog(Entry):
    """Everything recorded about one goal or skill call, except images and joint positions.

    Attributes:
        skill: The skill that was called with ``arguments``. Empty for an instruction.
        trace_id: Shared by all goals and calls of one task. It may be empty in an old record.
        parent_id: The id of the skill call that started this goal, if any.
        robot: Which robot ran it, such as ``real-ur5``. Empty if that is unknown.
        follows: The id of the previous goal of the conversation, which a replay needs to resolve an
            answer or a pronoun.
        interrupted: Whether the agent died during the goal. ``ended_at`` and ``result`` then
            describe the moment that its last known motion began, and there are no images.
        parameters: The parameters of every node, by node name and then by dotted name.
    """

    kind: Literal["edge-vla goal record"] = KIND
    format: int = FORMAT
    goal_id: str
    instruction: str
    skill: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict)
    trace_id: str = ""
    parent_id: str = ""
    dry_run: bool
    conversation_id: str
    request_key: str
    robot: str = ""
    follows: str = ""
    interrupted: bool = False
    started_at: AwareDatetime
    ended_at: AwareDatetime
    result: ResultEntry
    events: list[Annotated[Look | Grounding | Motion, Field(discriminator="event")]]
    parameters: dict[str, dict[str, Any]]

    @model_validator(mode="after")
    def _check_look_numbers(self) -> "GoalLog":
        for index, look in enumerate(looks := self.looks):
            if look.number != index:
                raise ValueError(f"look {look.number} is out of order")
        for event in self.events:
            if not isinstance(event, Look) and event.look not in (None, *range(len(looks))):
                raise ValueError(f"there is no look {event.look}")
        return self

    @property
    def looks(self) -> list[Look]:
        """The successful observations. Each one's ``number`` is its index in this list."""
        return [each for each in self.events if isinstance(each, Look) and each.scene]

    @property
    def grounding(self) -> Grounding | None:
        """The grounding that decided the goal: the first that gave steps, or else the last."""
        groundings = [each for each in self.events if isinstance(each, Grounding)]
        return next((each for each in groundings if each.steps), next(reversed(groundings), None))

    @property
    def motions(self) -> list[Motion]:
        return [each for each in self.events if isinstance(each, Motion)]
