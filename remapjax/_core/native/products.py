"""A matrix product for native kernels."""

from remapjax._core.native.vectors import (
    Pointer,
    Vector,
    compiled,
    inline,
    lanes,
    load,
    short_loops,
    store,
    zeros,
)

_TERMS_AT_ONCE = 64  # Rows of the operands that stay in the fastest cache.


@compiled
def multiply(
    product: Pointer,
    left: Pointer,
    row_stride: int,
    term_stride: int,
    right: Pointer,
    rows: int,
    terms: int,
    width: int,
    upper_product: bool,
    upper_right: bool,
) -> None:
    """Multiply matrices, four rows by two vectors at a time; the last rows may be padding.

    The product and the right side have rows of `width`, in whole vectors. The left side has any
    strides. `upper_product` computes only the upper triangle, and `upper_right` reads only that.
    """
    short_loops()
    size = lanes(product)
    for first in range(0, terms, _TERMS_AT_ONCE):
        for row in range(0, rows, 4):
            for cell in range(row // size * size if upper_product else 0, width, 2 * size):
                # A last odd vector counts as the second of a pair that has no first.
                second, end = min(cell + size, width - size), min(first + _TERMS_AT_ONCE, terms)
                end_of_both = min(end, cell + size) if upper_right else end
                end_of_both = max(first, end_of_both) if second > cell else first
                a = b = c = d = e = f = g = h = zeros(product)
                factors = left + (row * row_stride + first * term_stride)
                for term in range(first, end_of_both):
                    near = load(right + (term * width + cell))
                    far = load(right + (term * width + second))
                    a, e = a + factors[0] * near, e + factors[0] * far
                    b, f = b + factors[row_stride] * near, f + factors[row_stride] * far
                    c, g = c + factors[2 * row_stride] * near, g + factors[2 * row_stride] * far
                    d, h = d + factors[3 * row_stride] * near, h + factors[3 * row_stride] * far
                    factors = factors + term_stride
                for term in range(end_of_both, min(end, second + size) if upper_right else end):
                    far = load(right + (term * width + second))
                    e, f = e + factors[0] * far, f + factors[row_stride] * far
                    g, h = g + factors[2 * row_stride] * far, h + factors[3 * row_stride] * far
                    factors = factors + term_stride
                if second > cell:
                    _store_rows(product + (row * width + cell), width, (a, b, c, d), first > 0)
                _store_rows(product + (row * width + second), width, (e, f, g, h), first > 0)


@inline
def _store_rows(target: Pointer, width: int, rows: tuple[Vector, ...], add: bool) -> None:
    for row in rows:
        store(target, row + load(target) if add else row)
        target = target + width
