"""Yes-or-no questions, for a step that is possible but that the user may not have meant.

Planning calls `Consent.require` wherever it needs a yes. That ends the goal with the question. If
the user agrees, the same instruction is planned again, and `require` then returns normally.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from edge_vla_common.errors import EdgeVlaError, ErrorCode


class ConfirmationError(EdgeVlaError):
    """Ends a goal with ``NEEDS_CONFIRMATION``. A yes grants ``permissions``."""

    def __init__(self, question: str, permissions: frozenset[Hashable]) -> None:
        super().__init__(ErrorCode.NEEDS_CONFIRMATION, question)
        self.permissions = permissions


@dataclass(frozen=True)
class Consent:
    """What the user has agreed to, during one instruction.

    A permission is any value that stays the same when the instruction is planned again, such as
    ``("clear", entity.id)``. It is either a `LookAlike` or a tuple that ends in an entity's id.
    """

    granted: frozenset[Hashable] = frozenset()

    def require(self, permissions: Iterable[Hashable], question: str) -> None:
        """Ask the question, unless all the permissions have been granted."""
        if missing := frozenset(permissions) - self.granted:
            raise ConfirmationError(question, missing)


NO_CONSENT = Consent()
