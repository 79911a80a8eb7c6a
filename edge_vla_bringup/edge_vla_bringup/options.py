"""The arguments of the launch file and the portable runner, and the manager's parameters."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from edge_vla_common.config.files import StrictModel
from edge_vla_common.config.parameters import Parameters
from edge_vla_common.ros import names

MANAGED_NODES = (names.PERCEPTION_NODE, names.REASONING_NODE, names.AGENT_NODE, names.CONTROL_NODE)
"""In the order of activation. The control node is last, so that it is the first to halt."""

_SIMULATOR_OPTIONS = ("scene", "gui", "video", "real_time_factor", "camera_size")


class StackOptions(StrictModel):
    """The values of `LAUNCH_ARGUMENTS`. None keeps the value from the parameter files."""

    sim: bool = True
    scene: str | None = None
    robot: str | None = None
    model: str | None = None
    endpoint: str | None = None
    planner: str | None = None
    rules: str | None = None
    manual: str | None = None
    params_file: tuple[Path, ...] = ()
    namespace: str = ""
    nodes: tuple[str, ...] = MANAGED_NODES
    use_sim_time: bool | None = None
    autostart: bool = True
    use_respawn: bool = False
    log_level: Literal["debug", "info", "warn", "error", "fatal"] = "info"

    gui: bool = False
    video: bool = False
    real_time_factor: float | None = Field(default=None, ge=0.01, le=100)
    camera_size: tuple[int, int] | None = None

    @field_validator("params_file", "nodes", "camera_size", mode="before")
    @classmethod
    def _split_text(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, Path):
            return (value,)
        if not isinstance(value, str):
            return value
        parts = value.split("x" if info.field_name == "camera_size" else ",")
        return tuple(part.strip() for part in parts if part.strip())

    @field_validator("nodes")
    @classmethod
    def _order_nodes(cls, nodes: tuple[str, ...]) -> tuple[str, ...]:
        if not nodes or not set(nodes) <= set(MANAGED_NODES):
            raise ValueError(f"name one or more of {', '.join(MANAGED_NODES)}")
        return tuple(node for node in MANAGED_NODES if node in nodes)

    @field_validator("namespace")
    @classmethod
    def _make_absolute(cls, namespace: str) -> str:
        namespace = f"/{namespace.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[A-Za-z_]\w*)*", namespace, re.ASCII):
            raise ValueError("use letters, digits, '_' and '/', and start no part with a digit")
        return namespace

    @model_validator(mode="before")
    @classmethod
    def _default_to_no_sim_without_control(cls, data: Any) -> Any:
        if isinstance(data, dict) and names.CONTROL_NODE not in data.get("nodes", MANAGED_NODES):
            return {"sim": False, **data}
        return data

    @model_validator(mode="after")
    def _check_simulator_options(self) -> "StackOptions":
        # Refuse simulator options without sim: the user expects no real arm to move.
        given = [name for name in _SIMULATOR_OPTIONS if getattr(self, name)]
        if given and not self.sim:
            raise ValueError(f"{given[0]} is for the simulator. Leave it out, or set sim to true")
        return self

    @property
    def manager_name(self) -> str:
        """The local lifecycle manager's name. It has a suffix if the control node is elsewhere."""
        suffix = () if names.CONTROL_NODE in self.nodes else self.nodes
        return "_".join((names.MANAGER_NODE_PREFIX, *suffix))


class LaunchOptions(StackOptions):
    """Adds options for the executables that need a ROS installation: ros_gz, TF and RViz."""

    bridge: Literal["ros_gz", "portable"] = "ros_gz"
    publish_tf: bool | None = None
    rviz: bool | None = None


class ManagerParameters(Parameters):
    """The parameters of the lifecycle manager."""

    node_names: tuple[str, ...] = Field(
        default=MANAGED_NODES, description="The nodes to manage, in the order of activation."
    )
    autostart: bool = Field(default=True, description="Bring the nodes up at once.")
    start_timeout_s: float = Field(
        default=180.0, gt=0, description="How long a node may take to send its first heartbeat."
    )
    configure_timeout_s: float = Field(
        default=900.0, gt=0, description="How long a transition may take, model loading included."
    )
    ready_timeout_s: float = Field(
        default=180.0, gt=0, description="How long a node, once activated, may lack its inputs."
    )
    heartbeat_timeout_s: float = Field(
        default=15.0, ge=1, description="The silence after which an active node counts as lost."
    )
    respawn_timeout_s: float = Field(
        default=0.0, ge=0, description="How long to wait for a lost node to be started again."
    )
    expected_parameters: tuple[str, ...] = Field(
        default=(),
        description="Parameters that must exist, as NODE/NAME. Set from the parameter files.",
    )
    status_file: str = Field(default="", description="Where to keep the status as JSON, if at all.")
