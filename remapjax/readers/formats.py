"""Which reader a recording needs.

A reader is a module with `read(path, options)`, which returns `Contents`; its `NAME`; the `ENDINGS`
of its files' names, in lower case; and the `OPTIONS` that it takes beyond those of every format.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from remapjax._core.checks import require
from remapjax.readers import options, tabular
from remapjax.readers.contents import visible_files

_MODULES = "nwb", "neuroscope", "moser", "tabular"
READERS = [import_module(f"{__package__}.{name}") for name in _MODULES]


def reader_of(path: Path) -> ModuleType:
    """Return the reader of a file, or of the recording in a folder."""
    names = [file.name.lower() for file in (visible_files(path) if path.is_dir() else [path])]
    found = [reader for reader in READERS if any(name.endswith(reader.ENDINGS) for name in names)]
    known = "; ".join(f"{reader.NAME} (*{', *'.join(reader.ENDINGS)})" for reader in READERS)
    require(
        found,
        f"{path} is not a recording that remapjax reads. Give the file of positions, or the "
        f"folder that holds it: {known}",
    )
    # A lab's folder often holds a spreadsheet of notes beside the recording.
    found = [reader for reader in found if reader is not tabular] or found
    require(
        len(found) == 1,
        f"{path} holds {' and '.join(r.NAME for r in found)}: name the file with the positions",
    )
    return found[0]


def unused_options(reader: ModuleType) -> set[str]:
    """Return the options that do not apply to a reader's format."""
    return {*options.NAMES} - {*options.FOR_EVERY_FORMAT, *reader.OPTIONS}
