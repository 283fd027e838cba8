"""Several processes on loopback: over Gloo on the default platform, and over the stand-in for NCCL."""

import re
import shutil
import signal
import time
from pathlib import Path

import jax
import numpy as np
import pytest

import pumice
import sharded_training
from processes import NO_GLOO, STANDIN, job, on_standin
from support import NO_DRIVER

needs_gloo = pytest.mark.skipif(
    not Path(pumice.library_path()).with_name("libpumice_gloo.so").exists(), reason="Pumice was built without Gloo"
)
needs_standin = pytest.mark.skipif(not STANDIN.is_dir(), reason="the stand-in for CUDA is not beside the library")
FAILED_EXITS = 1, -signal.SIGABRT  # JAX's coordination service aborts once it misses the other's heartbeat.
ENGINES = [pytest.param("gloo", marks=needs_gloo), pytest.param("nccl", marks=needs_standin)]


def two_over(engine, **variables):
    """Where NCCL is meant, Gloo cannot stand in for it."""
    return [variables | (on_standin(machine) | NO_GLOO if engine == "nccl" else {}) for machine in range(2)]


def run_job(function, variables, folder):
    with job(function, variables, folder) as processes:
        assert [process.finish() for process in processes] == [0] * len(variables)
        return [process.output for process in processes]


@pytest.mark.parametrize("engine", ENGINES)
def test_devices_collectives_and_a_failure(engine, tmp_path):
    run_job("collectives", two_over(engine), tmp_path)


@needs_gloo
def test_subsets_of_three_processes_and_their_disagreements(tmp_path):
    run_job("disagreements", [{"PUMICE_VIRTUAL_DEVICES": "1"}] * 3, tmp_path)


@needs_standin
def test_cards_that_disagree_get_an_error(tmp_path):
    run_job("disagreement_of_cards", two_over("nccl"), tmp_path)


@needs_gloo
@needs_standin
@pytest.mark.parametrize(
    "second", [{"CUDA_STANDIN_MACHINE": "0"}, {"CUDA_STANDIN_NCCL_VERSION": "21300"}], ids=["same cards", "old NCCL"]
)
def test_cards_use_gloo_where_nccl_cannot_serve(second, tmp_path):
    run_job("one_sum", [on_standin(0), on_standin(1) | second], tmp_path)
    assert not list(tmp_path.glob("nccl-*"))


@needs_gloo
def test_training_has_one_devices_losses_until_a_process_is_killed(tmp_path):
    with job("train", two_over("gloo"), tmp_path) as (survivor, victim):
        want = sharded_training.train(jax.devices()[:1], sharded_training.LAYOUTS["data-parallel"], 3).losses
        assert want[-1] < want[0] - 1e-2
        for process in survivor, victim:
            np.testing.assert_allclose(list(map(float, process.await_line("losses:").split())), want, rtol=0, atol=1e-4)
        for _ in range(2):
            survivor.await_line("step")
        victim.kill()
        assert "the connection to process 1 is lost" in survivor.await_line("error:")
        assert survivor.finish() in FAILED_EXITS


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_a_process_that_ends_in_a_transfer_fails_the_other_in_time(engine, fate, tmp_path):
    with job("gather_for_ever", two_over(engine), tmp_path) as (survivor, victim):
        survivor.await_line("step")
        victim.send_signal(fate)
        start = time.monotonic()
        error = survivor.await_line("error:")
        assert time.monotonic() - start < 30
        closed = {"gloo": "the connection to process 1 is lost", "nccl": "NCCL failed in a transfer"}[engine]
        assert re.search(closed if fate == signal.SIGKILL else "gives up after 3 s. PUMICE_PEER_TIMEOUT", error)
        assert survivor.finish() in FAILED_EXITS


def test_without_gloo_only_a_call_across_processes_fails(tmp_path):
    bare = {"PUMICE_LIBRARY": shutil.copy(pumice.library_path(), tmp_path)}
    for output in run_job("local_then_global", [bare, {}], tmp_path):
        assert re.search("error: .*needs Gloo, which process 0 cannot use: .*Install Gloo .libgloo-dev", output)


def test_a_process_without_a_device_fails_the_others(tmp_path):
    first, second = run_job("list_devices", [{}, NO_DRIVER], tmp_path)
    assert re.search("error: .*in process 1: Pumice found no device", first)
    assert re.search("error: .*Pumice found no device", second)
