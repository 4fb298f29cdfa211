"""Native CPU kernels, written in Numba and called through `jax.ffi`.

Each stands in for a plain JAX function, which runs on every other device and gives the derivatives.
"""

import ast
import ctypes
import hashlib
import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array, ShapeDtypeStruct, lax
from jax.custom_batching import custom_vmap

from remapjax._core.checks import ArrayLike

VECTOR_BYTES = 64

Buffer = tuple[tuple[int, ...], Any]
"""An array's shape and dtype."""
Result = TypeVar("Result")
_enabled = jax.make_user_context(default_value=os.environ.get("REMAPJAX_NATIVE") != "0")
_named_only = jax.make_user_context(default_value=False)
_loading = threading.Lock()
steps_done = ctypes.c_int64()
"""What kernels that report their progress have done, in this process."""


def plain_kernels() -> AbstractContextManager[None]:
    """Within this `with` block, a CPU runs the plain JAX forms, as a GPU does."""
    return _enabled(False)


def in_use() -> bool:
    """Tell whether programs that are traced now will run native kernels."""
    return bool(_enabled.value) and jax.default_backend() == "cpu"


def named_only() -> AbstractContextManager[None]:
    """Within this block, any machine traces the program of a CPU, which it then cannot run."""
    return _named_only(True)


def share_done(steps: float) -> Callable[[], float]:
    """Return a function that gives the share of so many steps that has been done since now."""
    before = steps_done.value
    return lambda: (steps_done.value - before) / steps if steps else 0.0


def on_cpu(
    native: Callable[..., Result],
    plain: Callable[..., Result],
    differentiable: Callable[..., Result] | None = None,
) -> Callable[..., Result]:
    """Return a function that is `native` on a CPU, and `plain` elsewhere.

    Its derivatives are those of `differentiable`, or by default of `plain`.
    """

    @jax.custom_jvp
    def either(*given: object) -> Result:
        if in_use() or _named_only.value:
            return lax.platform_dependent(*given, cpu=native, default=plain)
        return plain(*given)

    either.defjvp(partial(jax.jvp, differentiable or plain))
    return either


def lanes(array: Array) -> int:
    """Return how many of an array's numbers make a vector."""
    return VECTOR_BYTES // array.dtype.itemsize


def whole_vectors(array: Array, axes: Sequence[int] = (-1,), fill: float = 0) -> Array:
    """Pad axes, so that a kernel can read them in whole vectors."""
    padding = [(0, 0)] * array.ndim
    for axis in axes:
        padding[axis] = 0, -array.shape[axis] % lanes(array)
    return jax.numpy.pad(array, padding, constant_values=fill)


def call(
    module: str,
    operands: Sequence[ArrayLike],
    results: Sequence[Buffer],
    scratch: Sequence[Buffer],
    steps: int = 0,
) -> list[Array]:
    """Call a kernel for one item. Under any nest of `vmap`s it is still called once.

    An operand that items share is not copied. The kernel finds each item's own with
    `frames.operand`, and meets the items in an order in which the first operands change least.

    Args:
        module: Where the kernel is. Its `handler(real)` returns the function of a call frame.
        operands: One item's arrays.
        results: One item's results. The first has the precision that the kernel works in.
        scratch: Working memory, which all items share. The kernel sees it after the results.
        steps: What the kernel adds to `steps_done` for one item.
    """
    precision = np.dtype(results[0][1]).name
    target = f"{module}.{precision}.{_version(module)}"
    if not _named_only.value:
        with _loading:
            _register(target)

    def with_axes(batch: tuple[int, ...]) -> Callable[..., list[Array]]:
        @custom_vmap
        def run(*arrays: ArrayLike) -> list[Array]:
            shapes = [ShapeDtypeStruct(batch + shape, dtype) for shape, dtype in results]
            shapes += [ShapeDtypeStruct(*buffer) for buffer in scratch]
            layout = _layout(batch, [array.shape[: len(batch)] for array in arrays])
            kernel, total = jax.ffi.ffi_call(target, shapes), np.int64(steps * math.prod(batch))
            return list(kernel(layout, *arrays, counted_steps=total))[: len(results)]

        @run.def_vmap
        def add_axis(
            size: int, batched: list[bool], *arrays: ArrayLike
        ) -> tuple[list[Array], list[bool]]:
            stacked = [
                x if has_axis else x[None] for x, has_axis in zip(arrays, batched, strict=True)
            ]
            return with_axes((size, *batch))(*stacked), [True] * len(results)

        return run

    return with_axes(())(*operands)


def _layout(batch: tuple[int, ...], leading: list[tuple[int, ...]]) -> np.ndarray:
    """Describe the batch axes, the fastest first: size, then stride in results and each operand."""
    rows = [
        [size] + [math.prod(x[axis + 1 :]) if x[axis] > 1 else 0 for x in (batch, *leading)]
        for axis, size in reversed(list(enumerate(batch)))
    ]
    rows.sort(key=lambda row: [stride > 0 for stride in row[2:]])
    return np.array(rows, np.int32).reshape(len(batch), 2 + len(leading))


@cache
def _version(module: str) -> str:
    """Hash a kernel's source and that of its helpers, without their comments and docstrings."""
    source = Path(getattr(find_spec(module), "origin", ""))
    code = []
    for path in source, *sorted(Path(__file__).parent.glob("*.py")):
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [line for line in body if not _is_docstring(line)]
        code.append(ast.unparse(tree))
    return hashlib.sha256("".join(code).encode()).hexdigest()[:12]


def _is_docstring(line: ast.AST) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)


@cache
def _register(target: str) -> None:
    """Compile a kernel, or load it from disk, and give it to XLA."""
    from remapjax._core.native import frames

    module, precision, version = target.rsplit(".", 2)
    handler = frames.compile_handler(import_module(module), precision, version)
    jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(handler.ctypes), platform="cpu")
