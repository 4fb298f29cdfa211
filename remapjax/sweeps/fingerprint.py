"""Fingerprints of code, settings and inputs, so that a store never mixes two sweeps."""

import ast
import dataclasses
import functools
import hashlib
import inspect
import textwrap
from collections.abc import Mapping
from os import PathLike
from typing import Any

import jax
import numpy as np

from remapjax.checks import require


def plain(value: Any) -> Any:
    """Return a value as JSON would hold it, with a hash in place of each array or function."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else repr(value)
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, PathLike):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, functools.partial):
        return plain([value.func, value.args, value.keywords])
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [field.name for field in dataclasses.fields(value) if field.compare]
        return {name: plain(getattr(value, name)) for name in fields}
    if callable(value):
        return _source_hash(value)
    if isinstance(value, jax.Array) and jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    array = np.asarray(value, order="C")
    require(
        array.dtype != object,
        f"a sweep cannot record a {type(value).__name__}: settings and inputs must be made of "
        "numbers, text, arrays, tuples, dicts and dataclasses",
    )
    return f"{array.dtype}{list(array.shape)} {digest(array.reshape(-1).view(np.uint8).data)}"


def _source_hash(function: Any) -> str:
    """Hash a function's own code, without its comments and layout, or what it calls."""
    name = getattr(function, "__name__", type(function).__name__)
    try:
        code = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, TypeError, SyntaxError):  # Typed at a prompt, built in, or part of a line.
        return str(name)
    return f"{name} {digest(code.encode())}"


def digest(data: Any) -> str:
    """Return 64 bits of the SHA-256 of some bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()[:16]
