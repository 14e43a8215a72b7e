"""This module turns structs into bytes and back, for pipes and the store.

Decoding checks every type and runs nothing.
"""

import functools
import json
import numbers
from typing import Any, TypeVar

import msgspec

Value = TypeVar("Value")
_MESSAGEPACK, _JSON = b"m", b"j"


def as_built_in(value: object) -> object:
    """Convert a value of a plug-in's own type, such as one of NumPy's numbers, to a number or a string."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if type(value) in (bool, int, float):
        return value
    return float(value) if isinstance(value, numbers.Real) else str(value)


_encoder = msgspec.msgpack.Encoder(enc_hook=as_built_in)


class WireError(ValueError):
    pass


@functools.cache
def _decoder(kind: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind)


def encode(value: Any) -> bytes:
    try:
        try:
            return _MESSAGEPACK + _encoder.encode(value)
        except (OverflowError, UnicodeError):
            # MessagePack cannot hold a huge integer, or a lone surrogate as in a file name that is not UTF-8.
            return _JSON + json.dumps(msgspec.to_builtins(value, str_keys=True, enc_hook=as_built_in)).encode()
    except (RecursionError, TypeError, ValueError) as error:
        raise WireError("it is nested too deeply" if isinstance(error, RecursionError) else str(error)) from None


def decode(data: bytes | memoryview, kind: type[Value]) -> Value:
    decoded: Value
    try:
        if data[:1] == _JSON:
            decoded = msgspec.convert(json.loads(bytes(data[1:])), kind, str_keys=True)
        else:
            decoded = _decoder(kind).decode(memoryview(data)[1:])  # type: ignore[arg-type]
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        raise WireError("it is nested too deeply" if isinstance(error, RecursionError) else str(error)) from None
    return decoded
