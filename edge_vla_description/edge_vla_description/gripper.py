"""A two-finger gripper: its shape, and how its opening relates to commands and joint positions."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, field_validator

from edge_vla_common.config.files import StrictModel

Positive = Annotated[float, Field(gt=0)]


class Finger(StrictModel):
    """The box around a finger: length along the tool's z, width along x, thickness along y."""

    length_m: Positive
    width_m: Positive
    thickness_m: Positive


class Opening(StrictModel):
    """One calibration point: a gap between the fingertips, and the command that gives it.

    ``position`` is the joint position at that gap. Give it if its unit differs from the command's.
    """

    width_m: float = Field(ge=0)
    command: float
    position: float | None = None


class SimulatedDrive(StrictModel):
    """Each finger's position controller in Gazebo, in newtons and metres, or N m and radians."""

    stiffness: Positive
    damping: Positive
    max_effort: Positive
    friction: Positive = 1.0


class Gripper(StrictModel):
    """A gripper's dimensions and calibration.

    The tool frame's origin is midway between the fingertips, where they reach furthest. The fingers
    extend from z = -finger.length_m to 0, and the palm lies behind them.
    """

    closing_axis: ClassVar[tuple[float, float, float]] = (0.0, 1.0, 0.0)

    joints: tuple[str, ...] = Field(min_length=1)
    """The driven joints. All have the same position when the fingers are centred."""
    touch_links: tuple[str, ...] = Field(min_length=1)
    finger: Finger
    palm_size_m: tuple[Positive, Positive, Positive]
    openings: tuple[Opening, ...] = Field(min_length=2)
    squeeze_command: float | None = None
    """A command beyond closed that tightens the grip on a thin object. It is for a gripper whose
    force is proportional to its position error, which is small on a thin object."""
    simulation: SimulatedDrive | None = None

    @field_validator("openings")
    @classmethod
    def _sort_and_check_monotonic(cls, openings: tuple[Opening, ...]) -> tuple[Opening, ...]:
        openings = tuple(sorted(openings, key=lambda opening: opening.width_m))
        steps = np.diff(_calibration_columns(openings), axis=1)
        if not ((steps > 0).all(axis=1) | (steps < 0).all(axis=1)).all():
            raise ValueError("commands and positions must rise, or fall, steadily with the width")
        return openings

    @property
    def max_opening_m(self) -> float:
        return self.openings[-1].width_m

    def command_for(self, width_m: float) -> float:
        """The command for an opening, which is clamped to what the gripper can do."""
        widths, commands, _ = _calibration_columns(self.openings)
        return float(np.interp(width_m, widths, commands))

    def position_for(self, width_m: float) -> float:
        """The position of each driven joint at an opening."""
        widths, _, positions = _calibration_columns(self.openings)
        return float(np.interp(width_m, widths, positions))

    def width_at(self, positions: Mapping[str, float]) -> float:
        """The opening in metres, from joint positions by name."""
        widths, _, calibrated_positions = np.asarray(_calibration_columns(self.openings))
        order = np.argsort(calibrated_positions)
        measured = [positions[joint] for joint in self.joints]
        return float(np.interp(measured, calibrated_positions[order], widths[order]).mean())


def _calibration_columns(
    openings: tuple[Opening, ...],
) -> tuple[list[float], list[float], list[float]]:
    """The widths, commands and joint positions of the calibration points."""
    return (
        [each.width_m for each in openings],
        [each.command for each in openings],
        [each.command if each.position is None else each.position for each in openings],
    )
