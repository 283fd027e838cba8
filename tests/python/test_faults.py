"""A process's bad days: a cache folder that lets it down, Ctrl-C, and an exit with work in flight."""

import os
import signal
import subprocess
import sys
import time

import pytest

SUMS = """
import jax, numpy as np
x = np.arange(64, dtype=np.int32)
for k in range(2, 8):
    assert jax.jit(lambda x: (x * k % 11).sum())(x) == (x * k % 11).sum()
print("right")
"""
# A file cannot grow past the limit, as on a full disk. With the signal's default action, the write kills the process.
SMALL_FILES = """
import resource, signal, jax, numpy as np
jax.device_get(jax.jit(abs)(np.ones(4)))  # Lavapipe's memory is files too, so it is taken first.
signal.signal(signal.SIGXFSZ, signal.{})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
"""
NO_ADDRESSES = """
import resource, jax, jax.numpy as jnp
live, add = jnp.arange(1000.0), jax.jit(lambda x: x + 1)
fill = jax.jit(lambda value: jnp.full(3 << 27, value)).lower(1.0).compile()
add(live).block_until_ready()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (700 << 20), -1))
try:
    fill(1.0).block_until_ready()
except jax.errors.JaxRuntimeError as error:
    assert "RESOURCE_EXHAUSTED" in str(error), error
assert jax.device_get(add(live))[-1] == 1000
print("right")
"""
ENDLESS = """
import signal, jax, numpy as np
signal.signal(signal.SIGINT, signal.default_int_handler)
spin = jax.jit(lambda x, limit: jax.lax.while_loop(lambda x: x.sum() < limit, lambda x: x @ x % 3, x))
x = np.ones((8, 8), np.float32)
spin(x, np.float32(0)).block_until_ready()
results = [spin(x, np.float32(1e9)) for _ in range(3)]
print("running", flush=True)
"""


def start(script, cache):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "MESA_SHADER_CACHE_DISABLE": "true"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-B", "-c", script], env=environment, text=True, **pipes)


def finish(process):
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    print(output, errors)
    return process.returncode, output, errors


def assert_right(*processes):
    assert [finish(process) for process in processes] == [(0, "right\n", "")] * len(processes)


def entries(cache):
    return {file: file.read_bytes() for file in (cache / "pumice").rglob("*") if file.is_file()}


def test_arrays_outlive_a_full_address_space(tmp_path):
    assert_right(start(NO_ADDRESSES, tmp_path))


def test_a_full_disk_leaves_no_entry(tmp_path):
    filling = SMALL_FILES.format("SIG_IGN")
    assert finish(start(filling, tmp_path))[0] == 0
    before = entries(tmp_path)
    assert_right(start(filling + SUMS, tmp_path))
    assert entries(tmp_path) == before


def test_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "pumice").write_text("A file where the folder should be stops root too.")
    assert_right(start(SUMS, tmp_path), start(SUMS, "/proc/self"))


def test_a_kill_in_the_middle_of_a_write_spoils_nothing(tmp_path):
    assert finish(start(SMALL_FILES.format("SIG_DFL") + SUMS, tmp_path))[0] == -signal.SIGXFSZ
    assert 500 in map(len, entries(tmp_path).values())
    assert_right(start(SUMS, tmp_path))


def test_processes_share_a_folder_and_repair_its_damage(tmp_path):
    assert_right(*[start(SUMS, tmp_path) for _ in range(3)])
    whole = entries(tmp_path)
    assert len(whole) >= 6
    files = sorted(whole)
    for k, file in enumerate(files):
        entry = whole[file]
        file.write_bytes([b"", entry[:-9], entry[:-9] + b"\xff" * 9, whole[files[k - 1]], entry + b"\n"][k % 5])
    assert_right(start(SUMS, tmp_path), start(SUMS, tmp_path))
    assert entries(tmp_path).keys() == whole.keys()
    assert [len(entry) for entry in entries(tmp_path).values()] == [len(entry) for entry in whole.values()]


@pytest.mark.parametrize(
    "wait", ["results[-1].block_until_ready()", "print(results[0])", "while True: spin(x, np.float32(1))"]
)
def test_ctrl_c_ends_a_wait_for_an_endless_loop(wait, tmp_path):
    process = start(ENDLESS + wait, tmp_path)
    assert process.stdout.readline() == "running\n"
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    status, _, errors = finish(process)
    assert (status, errors.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")


@pytest.mark.parametrize(
    ("ending", "status"), [("", 0), ("raise SystemExit(3)", 3), ("jax.extend.backend.clear_backends()", 0)]
)
def test_the_process_exits_with_work_in_flight(ending, status, tmp_path):
    assert finish(start("import jax.extend" + ENDLESS + ending, tmp_path)) == (status, "running\n", "")
