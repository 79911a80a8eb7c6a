"""The errors with which the reasoning node declines a goal."""

from collections.abc import Iterator
from contextlib import contextmanager

from edge_vla_common.errors import EdgeVlaError, ErrorCode

ABILITIES = (
    "I can move things onto, into or beside others, or to a part of the table. I can also push, "
    "turn, stack, sort, swap or line them up, pick one up, or point at it."
)


def not_understood(problem: str) -> EdgeVlaError:
    """A request to reword the instruction. ``problem`` is one or more whole sentences."""
    if "?" in problem or " Say " in problem:  # It says itself what the user should do.
        return EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, problem)
    return EdgeVlaError(
        ErrorCode.NOT_UNDERSTOOD,
        f'{problem} Could you say it another way, as in "put the cube on the mat"?',
    )


class DoubtError(EdgeVlaError):
    """Declines words that were read, so that no guess at a typo may read them another way."""


def doubt(question: str) -> DoubtError:
    return DoubtError(ErrorCode.NOT_UNDERSTOOD, question)


def retracted(words: str) -> DoubtError:
    reason = prohibited(f'"{words}" may take the instruction back')
    return DoubtError(reason.code, reason.message)


def unreadable(words: str) -> EdgeVlaError:
    """A request to reword the instruction, because these words of it could not be parsed."""
    return not_understood(f'I do not understand "{words}" here.')


def unsupported(message: str) -> EdgeVlaError:
    """A refusal of something that the robot cannot do."""
    return EdgeVlaError(ErrorCode.UNSUPPORTED, message)


def nothing_to_do() -> EdgeVlaError:
    return unsupported(f"That asks for nothing I can do. {ABILITIES}")


def cannot_lift_card(name: str) -> EdgeVlaError:
    return unsupported(
        f'"{name}" is a flat card, which the gripper cannot lift. Name a raised thing to move.'
    )


def cannot_hold_several() -> EdgeVlaError:
    return unsupported("I hold one thing at a time. Say where to put each.")


def prohibited(reason: str) -> EdgeVlaError:
    """A refusal to act on a prohibition. ``reason`` is a clause with no full stop."""
    return EdgeVlaError(
        ErrorCode.PROHIBITED,
        f"{reason}, so I do nothing. To have something moved, say what to move and where.",
    )


@contextmanager
def importing_for(model: str, remedy: str = "Install it as docs/models.md says") -> Iterator[None]:
    """Report a library that the block cannot import as ``MODEL_UNAVAILABLE``."""
    try:
        yield
    except ImportError as error:
        raise EdgeVlaError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"The model '{model}' needs a library that does not load here: {error}. {remedy}, "
            "or choose another model from `edge-vla model list`.",
        ) from error
