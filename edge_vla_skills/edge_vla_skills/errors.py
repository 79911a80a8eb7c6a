"""Lets a skill tolerate errors with certain codes."""

import contextlib
from collections.abc import Iterator

from edge_vla_common.errors import EdgeVlaError, ErrorCode


@contextlib.contextmanager
def suppress_codes(*codes: ErrorCode) -> Iterator[None]:
    """Like `contextlib.suppress`, for an `EdgeVlaError` with one of these codes."""
    try:
        yield
    except EdgeVlaError as error:
        if error.code not in codes:
            raise
