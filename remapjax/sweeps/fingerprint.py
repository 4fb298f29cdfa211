"""Fingerprints of code, settings and inputs, so that a store never mixes two sweeps."""

import ast
import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
import re
import sys
import textwrap
from collections.abc import Mapping
from os import PathLike
from types import CodeType
from typing import Any

import jax
import numpy as np

from remapjax._core.checks import require


def plain(value: Any) -> Any:
    """Return a value as JSON would hold it, with a hash in place of each array or function."""
    if isinstance(value, enum.Enum):
        return repr(value)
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
        return digest(repr(code_hashes(value)).encode())
    if isinstance(value, jax.Array) and jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    array = np.asarray(value, order="C")
    require(
        array.dtype != object,
        f"a sweep cannot record a {type(value).__name__}: settings and inputs must be made of "
        "numbers, text, arrays, tuples, dicts and dataclasses",
    )
    return f"{array.dtype}{list(array.shape)} {digest(array.reshape(-1).view(np.uint8).data)}"


def code_hashes(*roots: Any) -> dict[str, str]:
    """Hash functions and classes, and the user's functions and constants that they name.

    Installed packages are not followed. Nor are lists, dicts and variables that the code assigns
    to, which are more often logs and counters than settings.
    """
    hashes: dict[str, str] = {}
    pending, seen = [("", root) for root in roots if root is not None], set()
    while pending:
        name, value = pending.pop(0)
        parts: dict[str, Any] = {}
        if callable(value):
            if id(value) in seen:
                continue
            seen.add(id(value))
            text, parts = _parts_of(value)
        elif _is_constant(value):
            text = repr(plain(value))
        else:
            continue
        name = name or getattr(value, "__name__", type(value).__name__)
        hashes[name] = digest((hashes.get(name, "") + text).encode())
        pending += sorted(parts.items(), key=lambda item: item[0])
    return hashes


def _is_constant(value: Any) -> bool:
    if dataclasses.is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    if isinstance(value, np.ndarray):
        return value.dtype != object
    return isinstance(value, int | float | str | enum.Enum | np.generic | jax.Array | None)


def _parts_of(thing: Any) -> tuple[str, dict[str, Any]]:
    """Return a callable's own code, without comments and layout, and what it depends on."""
    if isinstance(thing, functools.partial):
        return "", {"partial": thing.func, "arguments": thing.args, **thing.keywords}
    if inspect.ismethod(thing):
        return "", {thing.__name__: thing.__func__, **getattr(thing.__self__, "__dict__", {})}
    thing = inspect.unwrap(thing)
    package = (getattr(thing, "__module__", None) or "builtins").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    installed = package in sys.stdlib_module_names or re.search("(site|dist)-packages", file)
    theirs = package != "remapjax" and not installed
    if inspect.isclass(thing):
        members = dict(inspect.getmembers_static(thing)) if theirs else {}
        members = {
            n: getattr(m, "fget", m) for n, m in members.items() if n == "__call__" or n[:2] != "__"
        }
        return "", {name: member for name, member in members.items() if callable(member)}
    if not inspect.isfunction(thing):
        held = getattr(thing, "__dict__", {}) if theirs else {}
        return getattr(thing, "__name__", ""), {"class": type(thing), **held}

    codes = [thing.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    steps = [(i.opname, i.argval) for c in codes for i in dis.get_instructions(c)]
    assigned = {name for step, name in steps if step in ("STORE_GLOBAL", "STORE_DEREF")}
    named = {name for step, name in steps if step == "LOAD_GLOBAL"} if theirs else set()
    parts = {name: thing.__globals__[name] for name in named & thing.__globals__.keys()}
    for name, cell in zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # A variable not yet assigned.
            parts[name] = cell.cell_contents
    parts = {name: part for name, part in parts.items() if name not in assigned}
    if thing.__defaults__:
        parts[f"defaults of {thing.__name__}"] = thing.__defaults__
    if installed:
        return thing.__qualname__, parts
    # Code typed at a prompt has no source, or is given another's; a lambda is part of a line.
    if not thing.__code__.co_filename.startswith("<"):
        with contextlib.suppress(OSError, SyntaxError):
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(thing)))), parts
    return repr([step for step in steps if not isinstance(step[1], CodeType | frozenset)]), parts


def digest(data: Any) -> str:
    """Return 64 bits of the SHA-256 of some bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()[:16]
