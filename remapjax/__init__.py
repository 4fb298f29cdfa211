"""Why and when spatial maps change.

Subpackages load on first use, so that `import remapjax` and `remapjax --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from remapjax.checks import InputError

if TYPE_CHECKING:
    from remapjax import fields, recordings, space, td

__all__ = ["InputError", "fields", "recordings", "space", "td"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return import_module(f"remapjax.{name}")
    raise AttributeError(f"module 'remapjax' has no attribute {name!r}")
