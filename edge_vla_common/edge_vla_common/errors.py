"""Numbered error codes, and the exceptions that carry them to ROS and to the command line."""

from enum import IntEnum


class ErrorCode(IntEnum):
    """The constants of ``ExecuteInstruction.action``, for code that runs without ROS."""

    OK = 0

    INTERNAL_ERROR = 100
    CANCELLED = 101
    STOPPED = 102
    BUSY = 103
    NOT_READY = 104
    TIMEOUT = 105
    INVALID_INPUT = 106
    INVALID_CONFIGURATION = 107
    CLOCK_MISMATCH = 108
    STORAGE_FAILED = 109

    STALE_CAMERA = 200
    BAD_FRAME = 201
    NO_DEPTH = 202
    NO_TABLE = 203
    NO_CAMERA_POSE = 204
    CAMERA_DRIFT = 205

    NOT_UNDERSTOOD = 300
    AMBIGUOUS = 301
    NOT_FOUND = 302
    UNSUPPORTED = 303
    PROHIBITED = 304
    MODEL_UNAVAILABLE = 305
    MODEL_TIMEOUT = 306
    BAD_MODEL_REPLY = 307
    NEEDS_CONFIRMATION = 308

    OUT_OF_REACH = 400
    NOT_GRASPABLE = 401
    NO_ROOM = 402
    NO_PATH = 403
    GUARD_REJECTED = 404
    STALE_JOINT_STATES = 405
    BAD_JOINT_STATES = 406
    TRACKING_ERROR = 407
    PROTECTIVE_STOP = 408
    DRIVER_FAILED = 409
    EMPTY_GRASP = 410
    OBJECT_DROPPED = 411
    HAND_FULL = 412
    HAND_EMPTY = 413
    PATH_BLOCKED = 414

    NOT_VERIFIED = 500
    ENTITY_LOST = 501

    RULE_VIOLATED = 600
    PROGRAM_FAILED = 601
    PROGRAM_LIMIT = 602
    POLICY_UNAVAILABLE = 603
    POLICY_TIMEOUT = 604
    BAD_POLICY_REPLY = 605


class EdgeVlaError(Exception):
    """An error to show to the user. The message gives the cause and, if known, the remedy.

    Questions and refusals are raised as errors too: each ends a goal with a code and a sentence.
    """

    findings: tuple[str, ...] = ()  # If grounding raised it: as `Plan.findings`.

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class InputError(EdgeVlaError):
    """An instruction, argument or file that cannot be used."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.INVALID_INPUT, message)


class ConfigurationError(EdgeVlaError):
    """A parameter, profile or installation that cannot be used."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.INVALID_CONFIGURATION, message)


def known_code(code: int) -> ErrorCode:
    """Convert another node's code. A code unknown to this version becomes ``INTERNAL_ERROR``."""
    return ErrorCode(code) if code in set(ErrorCode) else ErrorCode.INTERNAL_ERROR


def raise_for_code(code: int, message: str) -> None:
    """Raise the error that another node reported, if it reported one."""
    if code != ErrorCode.OK:
        raise EdgeVlaError(known_code(code), message)
