"""Printing a command's summary."""

import json
from collections.abc import Callable, Iterable, Iterator

from rich.filesize import decimal

from remapjax._core.words import Summary, columns, pairs
from remapjax._core.writing import as_json


def show(summary: Summary, in_words: Callable[[Summary], Iterable[str]], json: bool) -> None:
    """Print a summary on standard output."""
    print(as_json(summary) if json else "\n".join(in_words(summary)))


def parameters(fields: Summary) -> Iterator[str]:
    """Tabulate an experiment's parameters."""
    rows = [("parameter", "default", "unit", "kind", "meaning")]
    for name, field in fields.items():
        choices = f" ({', '.join(map(str, field['choices']))})" if field["choices"] else ""
        default = json.dumps(field["default"], separators=(",", ":")).strip('"')
        kind = "traced" if field["traced"] else "static"
        rows.append((name, default, field["unit"], kind, field["help"] + choices))
    yield from columns(rows)
    yield "\nA traced parameter sweeps without recompiling; a static one compiles once a value."


def dry_run(plan: Summary) -> Iterator[str]:
    """Give the size of a sweep."""
    counts = dict(plan)
    memory, disk = (f"about {decimal(counts.pop(x))}" for x in ("chunk_memory_bytes", "disk_bytes"))
    yield "Dry run: nothing was computed or written."
    yield from pairs(counts | {"chunk memory": memory, "disk": disk})
