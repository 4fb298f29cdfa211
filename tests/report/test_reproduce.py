import json
import re
import shlex
from html.parser import HTMLParser

import numpy as np
import pytest
import xarray as xr

from remapjax import experiments
from remapjax.report import verdicts
from remapjax.sweeps import Claim, Trial


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.mark.slow
def test_a_verdict_changes_when_its_effect_is_switched_off(command, tmp_path):
    out, small = tmp_path / "<b>a b", ("--only", "lever", "--set", "particles_per_count=8")
    found = command("reproduce", *small, "--out", out, "--json")
    assert [claim["verdict"] for claim in found["claims"]] == ["holds", "holds"]
    page = Page(out / "report.html")
    assert page.texts.count("holds") == 2
    assert [tag for tag, _ in page.tags].count("b") == 2  # The folder's name adds none.
    links = [attributes.get("src") or attributes.get("href") for _, attributes in page.tags]
    assert {link[:1] for link in links if link} == {"#", "d"}
    assert (out / "lever/lever.pdf").exists()

    # The page's own commands find the work done, as does a second run.
    chunks = {file: file.stat().st_ino for file in out.glob("*/chunks/*")}
    for text in page.texts:
        if re.match("remapjax (run|plot)", text):
            assert "200 runs" in command(*shlex.split(text)[1:])
    assert command("reproduce", *small, "--out", out, "--json") == found
    assert {file: file.stat().st_ino for file in out.glob("*/chunks/*")} == chunks
    assert json.loads((out / "claims.json").read_text())["claims"] == found["claims"]

    off = command("reproduce", *small, "--set", "separation=0", "--out", tmp_path / "off")
    assert off.count("does not hold") == 2
    assert Page(tmp_path / "off/report.html").texts.count("does not hold") == 2


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ([3, 4], verdicts.HOLDS),
        ([3, 1], verdicts.CONDITIONAL),
        ([1, -3], verdicts.FAILS),
        ([np.nan], verdicts.FAILS),
    ],
)
def test_an_effect_must_beat_both_zero_and_its_control(effects, expected):
    noise, control = np.random.default_rng(0).normal([[0], [1]], 0.5, (2, 30))
    trials = [Trial("", effect + noise, control) for effect in effects]
    claim = Claim("", "", "", "", lambda _: trials)
    assert verdicts.judge(claim, {"run": xr.Dataset()})["verdict"] == expected


def test_diverged_runs_cannot_carry_a_claim():
    failed = np.arange(100) < 30
    effect = np.where(failed, 1000, np.random.default_rng(0).normal(-1, 0.1, 100))
    dataset = xr.Dataset({"effect": ("seed", effect), "diverged": ("seed", failed)})
    claim = Claim("", "", "", "", lambda runs: [Trial("", runs["effect"], 0)])
    found = verdicts.judge(claim, {"run": dataset})
    assert (found["verdict"], found["trials"][0]["failed"]) == (verdicts.FAILS, 30)


def test_a_share_that_the_control_reaches_too_does_not_pass():
    trials = [Trial("", np.ones(200, bool), np.arange(200) < count) for count in (20, 150)]
    claim = Claim("", "", "", "", lambda _: trials, threshold=0.5)
    found = verdicts.judge(claim, {"run": xr.Dataset()})
    assert [trial["reason"] for trial in found["trials"]] == ["", "seen in the control too"]


@pytest.mark.slow
def test_a_part_adds_to_the_report(command, tmp_path):
    for name in "stabilisation", "training-variance":
        found = command("reproduce", "--only", name, "--out", tmp_path, "--json")
    assert [claim["trials"][0]["run"] for claim in found["claims"]] == ["stabilisation", name]
    assert "Only 2 of the runs" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_every_claim_has_a_run_and_every_run_a_claim():
    found = list(map(experiments.get, experiments.names()))
    assert [bool(one.claims) for one in found] == [bool(one.runs) for one in found]
    assert sum(len(one.claims) for one in found) == 16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "levre"], "Did you mean lever"),
        (["--set", "nosie=1"], "Did you mean noise"),
        (["--only", "lever", "--set", "noise=[0.1,0.2]"], "takes one value"),
        (["--set", "smoothing=0.5"], "means different things"),
        (["--set", "noise=-1"], "noise must be > 0"),
    ],
)
def test_bad_options_write_nothing(command, tmp_path, options, message):
    command("reproduce", *options, "--out", tmp_path / "out", refused=message)
    assert not (tmp_path / "out").exists()


def test_another_report_is_not_overwritten(command, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    command("reproduce", "--out", tmp_path, refused="was not written by remapjax")
