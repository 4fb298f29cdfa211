"""A folder for a command that keeps no store: new, empty, or already holding this very result."""

import hashlib
import itertools
from pathlib import Path

from remapjax._core.checks import require

_REQUEST = ".request"


class Folder:
    """Where one request's results will go. A folder that another request filled is refused at once.

    Args:
        out: The user's choice, if any.
        name: Of a new folder here, otherwise.
        request: What was asked, as far as can be known before the work.
    """

    def __init__(self, out: Path | None, name: str, *request: object) -> None:
        self._out, self._name = out, name
        self._request = hashlib.sha256(repr(request).encode()).hexdigest().encode()
        if out is not None:
            self._require_free(out, _REQUEST, self._request)

    def claim(self, summary: bytes) -> Path:
        """Return the folder, with `summary.json` in it."""
        from remapjax.sweeps.store import Store

        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        numbered = (Path(f"{self._name}{ending}") for ending in endings)
        folder = self._out or next(x for x in numbered if _is_free(x, "summary.json", summary))
        self._require_free(folder, "summary.json", summary)
        store = Store(folder)
        store.write("summary.json", summary)
        store.write(_REQUEST, self._request)
        return folder

    @staticmethod
    def _require_free(folder: Path, name: str, contents: bytes) -> None:
        advice = "choose a new or empty folder"
        require(
            _is_free(folder, name, contents), f"{folder} holds other files or results: {advice}"
        )


def _is_free(folder: Path, name: str, contents: bytes) -> bool:
    if (folder / name).is_file():
        return (folder / name).read_bytes() == contents
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
