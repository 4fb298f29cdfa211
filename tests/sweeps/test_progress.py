import jax
import numpy as np
import pytest

from remapjax import space, td
from remapjax._core import jaxprs, native
from remapjax.sweeps import progress


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    return now


def test_a_later_chunk_moves_at_the_pace_of_the_earlier_ones(clock):
    meter = progress.Meter("x", runs=500, stored=100, work=4)
    clock[0] = 30  # Compiling.
    meter.begin(1, lambda: 0)
    clock[0] = 80
    assert meter.reading() == (0.2, "x: 100 of 500 runs stored, 0:00:50 into the first chunk")
    clock[0] = 130
    meter.advance(100, 1)
    meter.begin(1, lambda: 0)
    clock[0] = 180
    assert meter.reading() == (0.5, "x: 200 of 500 runs stored, 50% done, 0:04:10 left")


def test_a_kernel_that_reports_gives_the_time_left_in_the_first_chunk(clock):
    meter = progress.Meter("x", runs=8, stored=0, work=1)
    meter.begin(1, lambda: 0.25)
    clock[0] = 10
    assert meter.reading() == (0.25, "x: 0 of 8 runs stored, 25% done, 0:00:30 left")


@pytest.mark.skipif(not native.in_use(), reason="needs the native kernel")
def test_the_td_kernel_reports_the_steps_that_its_program_promises():
    task = np.eye(2), space.Policy.from_matrix(np.full((2, 2), 0.5)), np.ones(2)
    learners = jax.vmap(lambda key: td.learn(key, *task, num_updates=130, record_every=130))
    keys = jax.random.split(jax.random.key(0), 3)
    promised = jaxprs.counted_steps(jax.make_jaxpr(learners)(keys))
    share = native.share_done(promised)
    jax.block_until_ready(learners(keys))
    assert (promised, share()) == (3 * 130 * 20, 1)
