"""JSON in which no number changes."""

import json
import math
from collections.abc import Mapping
from decimal import Context, Decimal, InvalidOperation
from json.encoder import encode_basestring
from typing import Any

from ._errors import McpError

_SAFE_DIGITS = 600  # int() takes this many, whatever the interpreter's limit is
_MAX_INT_DIGITS = 100_000  # a longer integer stays a Decimal, since making an int takes more than linear time
_FLOAT_DIGITS = 15  # a float holds any decimal of this many digits
_STRICT = Context(traps=[InvalidOperation])


def _parse_int(text: str) -> int | Decimal:
    if len(text) <= _SAFE_DIGITS:
        return int(text)
    digits = text.lstrip("-")
    if len(digits) > _MAX_INT_DIGITS:
        return Decimal(text)
    return _long_int(digits) if digits == text else -_long_int(digits)


def _long_int(digits: str) -> int:
    if len(digits) <= _SAFE_DIGITS:
        return int(digits)
    half = len(digits) // 2
    scale: int = 10**half
    return _long_int(digits[:-half]) * scale + _long_int(digits[-half:])


def _parse_float(text: str) -> float | Decimal:
    near = float(text)
    if (len(text) <= _FLOAT_DIGITS and "e" not in text and "E" not in text) or repr(near) == text:
        return near
    exact = Decimal(text, _STRICT)
    return near if exact == Decimal(repr(near)) else exact


_DECODER = json.JSONDecoder(parse_int=_parse_int, parse_float=_parse_float)


def decode(line: bytes, *, may_have_run: bool = False) -> Any:
    """Parse a line. A number that a float would change is a Decimal."""
    try:
        return _DECODER.decode(line.decode("utf-8", "replace"))
    except RecursionError:
        problem, hint = "nests more deeply than Python can parse", "raise sys.setrecursionlimit"
    except InvalidOperation:
        problem, hint = "has a number whose exponent no Decimal can hold", "get it as text with: mcprt call"
    raise McpError(f"the answer {problem}", "limit", hint, may_have_run=may_have_run)


class _NotJSONError(Exception):
    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.path: list[object] = []  # from the value outwards


def encode(message: Mapping[str, object]) -> bytes:
    """Return a message as one line."""
    pieces: list[str] = []
    try:
        _append(message, pieces)
    except _NotJSONError as error:
        field, *keys = reversed(error.path)
        problem = str(field) + "".join(f"[{key!r}]" for key in keys) + f" is {error}, which JSON cannot hold"
    except RecursionError:
        problem = "the arguments contain themselves, or nest too deeply"
    else:
        pieces.append("\n")
        return "".join(pieces).encode("utf-8", "backslashreplace")  # which spells a lone surrogate as JSON does
    raise McpError(problem, "invalid_arguments", "give only dicts, lists, strings, finite numbers, booleans and None")


def _append(value: object, pieces: list[str]) -> None:
    if isinstance(value, str):
        pieces.append(encode_basestring(value))
    elif value is None or isinstance(value, bool):
        pieces.append(json.dumps(value))
    elif isinstance(value, int):
        pieces.append(str(Decimal(value)))  # str() of an int has a limit on digits
    elif isinstance(value, float) and math.isfinite(value):
        pieces.append(float.__repr__(value))  # a subclass may have another
    elif isinstance(value, Decimal) and value.is_finite():
        pieces.append(str(value))
    elif isinstance(value, Mapping):
        pieces.append("{")
        for i, (key, member) in enumerate(value.items()):
            if not isinstance(key, str):
                raise _NotJSONError(f"a dict with a key of the type {type(key).__name__}")
            pieces.append(("," if i else "") + encode_basestring(key) + ":")
            _append_at(key, member, pieces)
        pieces.append("}")
    elif isinstance(value, list | tuple):
        pieces.append("[")
        for i, element in enumerate(value):
            pieces.append("," if i else "")
            _append_at(i, element, pieces)
        pieces.append("]")
    else:
        raise _NotJSONError(str(value) if isinstance(value, float | Decimal) else f"of the type {type(value).__name__}")


def _append_at(key: str | int, value: object, pieces: list[str]) -> None:
    try:
        _append(value, pieces)
    except _NotJSONError as error:
        error.path.append(key)
        raise
