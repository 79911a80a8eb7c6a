"""openpi's wire format: msgpack maps, in which NumPy values are maps with byte-string keys.

Only booleans, numbers and fixed-width text are decoded, so no message can make code run.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

MAX_MESSAGE_BYTES = 64 * 1024 * 1024
"""The largest message. It has room for several full-HD frames with depth."""

# One byte of msgpack can decode to a 60-byte Python object, so the number of items is limited too.
_MAX_ITEMS = 1_000_000
_MAX_DIMENSIONS = 8
_PLAIN_DTYPE = re.compile(r"[<>|=]?[biufSU][1-9]\d{0,6}")


class CodecError(ValueError):
    """A value cannot be encoded, or bytes are not a valid message."""


def pack(message: Mapping[str, Any]) -> bytes:
    """Encode a map of plain values, arrays and NumPy scalars."""
    try:
        data: bytes = msgpack.packb(dict(message), default=_encode)
    except (ValueError, OverflowError) as error:
        raise CodecError(str(error)) from error
    _check_size(data)
    return data


def unpack(data: bytes) -> dict[str, Any]:
    """Decode one message. Its arrays are read-only."""
    _check_size(data)
    items = 0

    def count_items(container: Any) -> Any:
        nonlocal items
        items += len(container) + 1
        if items > _MAX_ITEMS:
            raise CodecError(f"it holds over {_MAX_ITEMS} values outside arrays")
        return container

    try:
        message = msgpack.unpackb(
            data,
            object_hook=lambda fields: _decode(count_items(fields)),
            list_hook=count_items,
            ext_hook=_refuse_extension,
            max_array_len=min(_MAX_ITEMS, len(data)),
            max_map_len=min(_MAX_ITEMS, len(data)),
        )
    except CodecError:
        raise
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
        raise CodecError(f"it is not valid msgpack ({error or type(error).__name__})") from error
    if not isinstance(message, dict):
        raise CodecError(f"it holds a {type(message).__name__} instead of a map")
    return message


def _check_size(data: bytes) -> None:
    if len(data) > MAX_MESSAGE_BYTES:
        raise CodecError(f"it is over {MAX_MESSAGE_BYTES >> 20} MB")


def _encode(value: Any) -> dict[bytes, Any]:
    if not isinstance(value, np.ndarray | np.generic):
        raise CodecError(f"a {type(value).__name__} cannot be sent")
    dtype = _plain_dtype(value.dtype.str).str
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": dtype}
    return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": dtype, b"shape": value.shape}


def _decode(fields: dict[Any, Any]) -> Any:
    if b"__ndarray__" in fields:
        return _array(_plain_dtype(fields.get(b"dtype")), fields.get(b"shape"), fields.get(b"data"))
    if b"__npgeneric__" in fields:
        dtype, value = _plain_dtype(fields.get(b"dtype")), fields.get(b"data")
        if not isinstance(value, str | bytes if dtype.kind in "SU" else int | float):
            raise CodecError(f"a scalar of type {dtype} holds a {type(value).__name__}")
        return dtype.type(value)
    return fields


def _array(dtype: np.dtype[Any], shape: Any, data: Any) -> Any:
    if not (
        isinstance(shape, list)
        and len(shape) <= _MAX_DIMENSIONS
        and all(type(length) is int and 0 <= length <= MAX_MESSAGE_BYTES for length in shape)
    ):
        raise CodecError(f"an array has the shape {shape!r:.60}")
    if not isinstance(data, bytes) or len(data) != math.prod(shape) * dtype.itemsize:
        raise CodecError(f"an array's data does not fill its shape {tuple(shape)} of {dtype}")
    return np.frombuffer(data, dtype).reshape(shape)


def _plain_dtype(name: Any) -> np.dtype[Any]:
    try:
        if isinstance(name, str) and _PLAIN_DTYPE.fullmatch(name):
            return np.dtype(name)
    except TypeError:
        pass
    raise CodecError(f"the type {name!r:.40} is not a boolean, a number or text")


def _refuse_extension(code: int, _: bytes) -> None:
    raise CodecError(f"it uses msgpack's extension type {code}")
