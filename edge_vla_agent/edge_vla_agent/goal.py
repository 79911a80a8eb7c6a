"""What a caller asks for."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The goal of ``ExecuteInstruction``, which describes each field."""

    instruction: str
    dry_run: bool = False
    conversation_id: str = ""
    request_key: str = ""
    goal_id: str = ""
