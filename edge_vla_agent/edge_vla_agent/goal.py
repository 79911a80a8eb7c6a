"""What a caller asks for."""

from dataclasses import dataclass

from edge_vla_common.errors import InputError

MAX_ID_CHARACTERS = 1000


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The goal of ``ExecuteInstruction``, which describes each field."""

    instruction: str
    dry_run: bool = False
    conversation_id: str = ""
    request_key: str = ""
    goal_id: str = ""

    def check_ids(self) -> None:
        """Raise `InputError` for an id that is too long to be remembered."""
        for name in ("conversation_id", "request_key"):
            if (length := len(getattr(self, name))) > MAX_ID_CHARACTERS:
                raise InputError(
                    f"The {name} has {length} characters, and the limit is {MAX_ID_CHARACTERS}."
                )
