"""Loads a policy's mapping file: its server's address, observation keys and action space.

Each entry of the agent's parameter ``policies`` is the name of a shipped mapping or the path of a
file, optionally followed by ``@ADDRESS``. The file's stem is the policy's name. A skill's caller
cannot supply an address.
"""

import re
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from edge_vla_common.config.files import StrictModel, read_yaml, require_known_format, validate
from edge_vla_common.errors import ConfigurationError, InputError

FORMAT = 1
SHIPPED_FOLDER = Path(__file__).with_name("mappings")

_ADDRESS_SEPARATOR = re.compile(r"@(?=[a-z]+://)")
_Pixels = Annotated[int, Field(ge=8, le=4096)]


class Source(str, Enum):
    """The data that can be sent under a key of the observation."""

    IMAGE = "image"
    BLANK_IMAGE = "blank_image"
    DEPTH = "depth"
    INTRINSICS = "intrinsics"
    CAMERA_POSE = "camera_pose"
    JOINTS = "joints"
    GRIPPER = "gripper"
    STATE = "state"
    TOOL_POSE = "tool_pose"
    PROMPT = "prompt"
    STEP = "step"
    CONSTANT = "constant"


_IMAGE_SOURCES = (Source.IMAGE, Source.BLANK_IMAGE)
_RESIZABLE_SOURCES = (*_IMAGE_SOURCES, Source.DEPTH, Source.INTRINSICS)


class Feature(StrictModel):
    """One key of the observation. ``size`` is the width and the height in pixels."""

    source: Source
    size: tuple[_Pixels, _Pixels] | None = None
    channels_first: bool = False
    value: bool | int | float | str | tuple[float, ...] | None = None

    @model_validator(mode="after")
    def _check_options(self) -> "Feature":
        if self.size and self.source not in _RESIZABLE_SOURCES:
            raise ValueError(f"the source '{self.source.value}' takes no size")
        if self.channels_first and self.source not in _IMAGE_SOURCES:
            raise ValueError("only an image takes channels_first")
        if (self.value is None) == (self.source is Source.CONSTANT):
            raise ValueError("a constant needs a value, and no other source takes one")
        return self


class ActionSpace(str, Enum):
    """The meaning of the joint values in each row of an action chunk."""

    ABSOLUTE = "absolute"  # Positions.
    DELTA = "delta"  # Offsets from the observed position.
    INCREMENT = "increment"  # Offsets from the previous row.
    VELOCITY = "velocity"


class Actions(StrictModel):
    """How to interpret the action chunk in a reply.

    Attributes:
        horizon: At most this many rows of a chunk are executed.
        scale: Converts joint values to radians, or to radians per second.
        ask_ahead_s: The next chunk is requested when this much motion remains.
        settle_chunks: The rollout ends after this many chunks in a row that hold the arm still.
    """

    key: str = "actions"
    space: ActionSpace
    rate_hz: float = Field(ge=1, le=250)
    horizon: int = Field(default=50, ge=1, le=1000)
    scale: float = Field(default=1.0, gt=0)
    ask_ahead_s: float = Field(default=0.0, ge=0, le=10)
    settle_chunks: int = Field(default=3, ge=1, le=1000)


class GripperConvention(StrictModel):
    """The checkpoint's numbers for fingers that are fully open and fully closed."""

    open: float = 0.0
    closed: float = 1.0

    @model_validator(mode="after")
    def _check_distinct(self) -> "GripperConvention":
        if self.open == self.closed:
            raise ValueError("open and closed must differ")
        return self


class Mapping(StrictModel):
    """The interface of one checkpoint. If ``joints`` is empty, the robot's joint order is used."""

    format: Literal[1]
    description: str = ""
    address: str
    api_key_variable: str = Field(default="", pattern=r"^([A-Za-z_][A-Za-z0-9_]*)?$")
    connect_timeout_s: float = Field(default=5.0, gt=0, le=120)
    timeout_s: float = Field(default=10.0, gt=0, le=300)
    max_late_replies: int = Field(default=2, ge=0, le=20)
    joints: tuple[str, ...] = ()
    observation: dict[str, Feature] = Field(min_length=1, max_length=32)
    actions: Actions
    gripper: GripperConvention = GripperConvention()

    @field_validator("address")
    @classmethod
    def _check_address(cls, address: str) -> str:
        parts = urlsplit(address)
        if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0:
            raise ValueError("write it as ws://HOST:PORT or wss://HOST:PORT")
        if parts.username is not None:
            raise ValueError("it may hold no user or password; use api_key_variable")
        return address

    @field_validator("joints")
    @classmethod
    def _check_distinct(cls, joints: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(joints)) < len(joints):
            raise ValueError("a joint is named twice")
        return joints


def load_mapping(path: Path, address: str = "") -> Mapping:
    """Read a mapping file, or raise `ConfigurationError`. An ``address`` overrides the file's."""
    try:
        data = read_yaml(path, "policy mapping")
        require_known_format(data.get("format"), FORMAT, f"policy mapping {path}")
        if address:
            data["address"] = address
        return validate(Mapping, data, f"policy mapping {path}")
    except InputError as error:
        raise ConfigurationError(error.message) from error


def policy_name(entries: Sequence[str], name: str) -> str:
    """Check that a policy is configured, and return its name. An empty name selects the first."""
    policies = _by_name(entries)
    if not policies:
        raise ConfigurationError("No policy is set up. Name one in the agent's parameter policies.")
    if name and name not in policies:
        raise InputError(
            f"There is no policy {name!r:.60}. Use {' or '.join(policies)}, or add it to the "
            "agent's parameter policies."
        )
    return name or next(iter(policies))


def load_policy(entries: Sequence[str], name: str) -> Mapping:
    path, address = _by_name(entries)[policy_name(entries, name)]
    if path.parent == SHIPPED_FOLDER and not path.exists():
        shipped = " or ".join(sorted(each.stem for each in SHIPPED_FOLDER.glob("*.yaml")))
        raise ConfigurationError(
            f"No mapping '{path.stem}' is shipped. In the agent's parameter policies, use "
            f"{shipped}, or the path of a file."
        )
    return load_mapping(path, address)


def _by_name(entries: Sequence[str]) -> dict[str, tuple[Path, str]]:
    """By policy name, the mapping's path and the address that overrides its own, if any."""
    policies: dict[str, tuple[Path, str]] = {}
    for entry in filter(None, map(str.strip, entries)):
        source, *address = _ADDRESS_SEPARATOR.split(entry, maxsplit=1)
        is_path = "/" in source or source.endswith((".yaml", ".yml"))
        path = Path(source).expanduser() if is_path else SHIPPED_FOLDER / f"{source}.yaml"
        if path.stem in policies:
            raise ConfigurationError(
                f"Two of the agent's policies are named '{path.stem}'. Rename one of the files."
            )
        policies[path.stem] = (path, "".join(address))
    return policies
