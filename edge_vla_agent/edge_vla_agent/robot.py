"""What the loop needs of the rest of the system."""

from collections.abc import Callable
from typing import Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.plan import Plan
from edge_vla_common.scene import Scene
from edge_vla_common.skills import ArmState, SkillRequest, SkillResult, SkillStage


class Robot(Protocol):
    """Perception, reasoning and control. Each call blocks, and raises `EdgeVlaError` on failure."""

    def arm_state(self) -> ArmState:
        """The latest state, which is up to date after `run` has returned or raised."""

    def observe(self, cancel: CancelToken) -> Scene:
        """The table, from a frame taken after this call began."""

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        """The steps that an instruction asks for."""

    def run(
        self, request: SkillRequest, cancel: CancelToken, on_stage: Callable[[SkillStage], None]
    ) -> SkillResult:
        """Run one skill to its end."""
