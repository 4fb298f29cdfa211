import re
import subprocess
import sys

import pytest

from remapjax import cli

COMMANDS = [name for name in cli.app if not name.startswith("-")]
# An option with a unit names it. The rest are counts, shares, names or switches.
UNITS = {
    "metres": ["scale", "goal", "reward-width", "bin-size", "smoothing"],
    "seconds": ["max-gap", "step", "time-scale"],
    "m/s": ["min-speed", "max-speed"],
    "hz": ["frame-rate", "sample-rate"],
    "gb": ["memory-gb"],
    "minutes": ["minutes"],
}


def test_help_does_not_import_jax():
    script = f"""
import sys
from remapjax import cli
for command in [[], *([name] for name in {COMMANDS})]:
    cli.main([*command, "--help"])
assert not {{"jax", "xarray", "matplotlib", "pandas", "scipy"}} & {{*sys.modules}}
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "reproduce" in result.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_help_with_its_unit_and_default(name):
    options = [
        x for x in cli.app[name].assemble_argument_collection(parse_docstring=True) if x.show
    ]
    assert options
    for option in options:
        words, default = (option.parameter.help or "").lower(), option.field_info.default
        assert words, option.name
        for unit, names in UNITS.items():
            assert unit in words or option.name[2:] not in names, option.name
        # Any other default is printed after the help.
        assert default is not None or re.search("default", words), option.name
