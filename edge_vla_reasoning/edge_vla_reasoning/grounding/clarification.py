"""The "which one?" question that the robot asks when several entities fit a description."""

from dataclasses import dataclass

from edge_vla_common.errors import EdgeVlaError, ErrorCode


@dataclass(frozen=True, kw_only=True)
class PendingQuestion:
    """A question that awaits its reply. A subclass adds what is needed to resume the instruction.

    Attributes:
        option_ids: The entities that the question listed, in that order.
    """

    option_ids: tuple[int, ...] = ()


class WhichOneError(EdgeVlaError):
    """Ends a goal with ``AMBIGUOUS``. The dialogue keeps ``question`` for the user's reply."""

    def __init__(self, message: str, question: PendingQuestion) -> None:
        super().__init__(ErrorCode.AMBIGUOUS, message)
        self.question = question
