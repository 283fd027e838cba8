"""Taking profiles: pumice.profile, cost_analysis, PUMICE_PROFILE, jax.profiler.trace and the C example."""

import gzip
import inspect
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import gpt2_model as gpt2
import pumice
from support import ROOT

STANDIN = Path(pumice.library_path()).parents[1] / "tests/cuda_standin"
SQUARE = np.eye(128, dtype=np.float32)  # Too large for its loops to be one kernel.


def loop_and_conditional(x, rounds):
    _, x = lax.while_loop(lambda state: state[0] > 0, lambda state: (state[0] - 1, jnp.tanh(state[1] @ x)), (rounds, x))
    return lax.cond(rounds > 0, jnp.sort, jnp.exp, x)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)


def slot_named(profile, prefix):
    return next(slot for slot in profile.slots if slot.name.startswith(prefix))


def time_in(profile, prefix):
    return profile.counters[slot_named(profile, prefix).index]


def document_of(profile, folder):
    profile.save(folder / "profile.json")
    return json.loads((folder / "profile.json").read_text())


def run_python(*arguments, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=300)


def test_a_profile_has_the_users_lines_and_counts_each_round(tmp_path):
    profile = pumice.profile(jax.jit(loop_and_conditional), SQUARE, 3)
    dot = slot_named(profile, "dot_general")
    assert (dot.category, dot.file, dot.line) == ("dot", __file__, line_of(loop_and_conditional, "@"))
    assert (dot.flops, dot.transcendentals) == (2 * 128**3, 128**2)
    assert slot_named(profile, "tanh").charged_to == dot.index
    assert (
        time_in(profile, "entry") > time_in(profile, "while") > time_in(profile, "body") > time_in(profile, "dot") > 0
    )
    assert time_in(profile, "sort") > 0 == time_in(profile, "exponential") == time_in(profile, "tanh")
    document = document_of(profile, tmp_path)
    assert (document["runs"], document["executions"][dot.index]) == (1, 3)
    assert document["device"]["name"] == jax.devices()[0].device_kind


def test_loops_multiply_and_a_switch_counts_each_branch(tmp_path):
    def inner(x):
        return lax.fori_loop(0, 5, lambda _, x: jnp.sin(x), x)

    def outer(x, choice):
        return lax.switch(choice, [inner, jnp.cos, jnp.tan], x), None

    profile = pumice.profile(lambda x, choices: lax.scan(outer, x, choices)[0], SQUARE, np.int32([0, 1, 0, 0]))
    executions = document_of(profile, tmp_path)["executions"]
    assert [executions[slot_named(profile, name).index] for name in ("sine", "cosine", "tan.")] == [15, 1, 0]


def test_gpt2s_instructions_add_up_and_its_donated_state_survives():
    state = gpt2.Adam.start(jax.device_put(gpt2.random_params(config := gpt2.Config(64, 16, 32, 2, 1))))
    profile = pumice.profile(gpt2.train_step, config, state, tokens=jnp.arange(9))
    entry = slot_named(profile, "entry").index
    assert (
        sum(profile.counters[slot.index] for slot in profile.slots if slot.parent == entry) == profile.counters[entry]
    )
    instructions = [slot for slot in profile.slots if slot.parent is not None]
    assert [profile.counters[slot.index] > 0 for slot in instructions] == [slot.launches > 0 for slot in instructions]
    assert not any(leaf.is_deleted() for leaf in jax.tree.leaves(state))


def test_a_compiled_function_and_one_with_no_kernels_profile_too():
    compiled = jax.jit(jnp.exp, donate_argnums=0).lower(SQUARE).compile()
    assert time_in(pumice.profile(compiled, x := jnp.asarray(SQUARE)), "exponential") > 0
    assert not x.is_deleted()
    assert not pumice.profile(lambda x: x + 1, np.float32([])).counters.any()


def test_a_function_that_runs_elsewhere_or_fails_says_so_and_the_next_one_works():
    with pytest.raises(Exception, match="ran on no device of Pumice's"):
        pumice.profile(jnp.exp, jax.device_put(SQUARE, jax.devices("cpu")[0]))
    with pytest.raises(TypeError):
        pumice.profile(jax.jit(jnp.exp).lower(SQUARE).compile(), SQUARE[0])
    with pytest.raises(Exception, match="RESOURCE_EXHAUSTED"):
        pumice.profile(lambda x: jnp.full((1 << 20, 1 << 20), x), 1.0)
    assert time_in(pumice.profile(jnp.exp, SQUARE), "exponential") > 0


def test_threads_get_their_own_profiles(tmp_path):
    function = jax.jit(loop_and_conditional)
    with ThreadPoolExecutor(4) as pool:
        profiles = list(pool.map(lambda rounds: pumice.profile(function, SQUARE, rounds), range(8)))
    dot = slot_named(profiles[0], "dot").index
    assert [document_of(profile, tmp_path)["executions"][dot] for profile in profiles] == list(range(8))


def f32(*shape):
    return jax.ShapeDtypeStruct(shape, np.float32)


I32 = jax.ShapeDtypeStruct((), np.int32)
COSTS = {  # The function, its arguments, and its flops, transcendentals and bytes.
    "batched matmul": (jnp.matmul, [f32(3, 8, 16), f32(3, 16, 4)], 2 * 3 * 8 * 16 * 4, 0, 4 * 3 * (128 + 64 + 32)),
    "fused": (lambda x, y: jnp.exp(x) * y + x, [f32(100), f32(100)], 200, 100, 1200),
    "broadcast": (lambda x, y: x * y, [f32(10, 100), f32(100)], 1000, 0, 8400),
    "reduce": (lambda x: x.sum(1), [f32(64, 10)], 64 * 9, 0, 4 * (640 + 64)),
    "slice": (lambda x: jnp.sin(x[:10]), [f32(1000)], 0, 10, 80),
    "update in place": (
        lambda x, y, at: lax.dynamic_update_slice(x, y, [at], allow_negative_indices=False),
        [f32(1000), f32(10), I32],
        *(0, 0, 84),
    ),
}


@pytest.mark.parametrize("name", COSTS)
def test_cost_analysis_counts_what_the_results_need(name):
    function, arguments, *expected = COSTS[name]
    costs = jax.jit(function, donate_argnums=[0] * ("in place" in name)).lower(*arguments).compile().cost_analysis()
    assert [costs["flops"], costs["transcendentals"], costs["bytes accessed"]] == expected
    assert 0 < costs["optimal_seconds"] < 1


def test_cost_analysis_multiplies_by_a_trip_count_and_takes_the_larger_branch():
    def transcendentals(function, *arguments):
        return jax.jit(function).lower(*arguments).compile().cost_analysis()["transcendentals"]

    assert transcendentals(lambda x: lax.fori_loop(0, 7, lambda _, x: jnp.sin(x), x), f32(100)) == 700
    assert transcendentals(lambda x, n: lax.fori_loop(0, n, lambda _, x: jnp.sin(x), x), f32(100), I32) == 100
    assert (
        transcendentals(lambda x, n: lax.cond(n > 0, jnp.sin, lambda x: jnp.exp(jnp.cos(x)), x), f32(100), I32) == 200
    )


STEPS = """
import os, jax, numpy
step = jax.jit(lambda x: x @ x)
jax.jit(jax.numpy.exp).lower(1.0).compile()
x = jax.device_put(numpy.eye(8, dtype="float32"))
for _ in range(5):
    x = step(x).block_until_ready()
"""


def test_the_variable_saves_each_program_that_ran_and_keeps_earlier_files(tmp_path):
    folder = tmp_path / "new" / "profiles"
    ran = run_python("-c", STEPS, PUMICE_PROFILE=folder)
    assert (ran.returncode, ran.stderr) == (0, "")
    killed = run_python("-c", STEPS + "os.kill(os.getpid(), 9)", PUMICE_PROFILE=folder)
    assert killed.returncode == -signal.SIGKILL
    files = sorted(folder.iterdir())
    assert [file.name for file in files] == ["jit__lambda.0.json", "jit__lambda.1.json"]
    for file, runs in zip(files, [5, 4], strict=True):
        document, profile = json.loads(file.read_text()), pumice.Profile.load(file)
        assert document["runs"] == document["executions"][slot_named(profile, "dot").index] == runs
        assert time_in(profile, "dot") > 0


def test_the_variable_is_refused_where_it_names_no_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PUMICE_PROFILE", str(tmp_path / "file"))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"PUMICE_PROFILE is .*file.*no profile can be saved"):
        jax.jit(lambda x: x + 1)(1.0)


def test_a_trace_shows_each_kernel_once_in_order_within_its_program(tmp_path):
    function = jax.jit(loop_and_conditional)
    function(SQUARE, 1).block_until_ready()
    with jax.profiler.trace(tmp_path, create_perfetto_trace=True), jax.profiler.TraceAnnotation("around"):
        function(SQUARE, 3).block_until_ready()
    with gzip.open(next(tmp_path.rglob("perfetto_trace.json.gz"))) as file:
        events = json.load(file)["traceEvents"]
    (device,) = [e["pid"] for e in events if e.get("name") == "process_name" and "/device:GPU:0" in e["args"]["name"]]
    program, *kernels = sorted((e for e in events if e.get("pid") == device and "dur" in e), key=lambda e: e["tid"])
    assert program["name"] == "jit_loop_and_conditional"
    dots = [kernel for kernel in kernels if kernel["name"].startswith("dot_general")]
    assert [dot["args"]["source"] for dot in dots] == 3 * [f"{__file__}:{line_of(loop_and_conditional, '@')}"]
    assert [kernel["ts"] for kernel in kernels] == sorted(kernel["ts"] for kernel in kernels)
    (around,) = [event for event in events if event.get("name") == "around"]
    assert around["ts"] < program["ts"] <= kernels[0]["ts"] < kernels[-1]["ts"] < program["ts"] + program["dur"]
    assert program["ts"] + program["dur"] < around["ts"] + around["dur"]


BOTH_PLATFORMS = """
import sys, jax, numpy
sys.path.insert(0, "tools/gpu_check")
from pathlib import Path
from profile_sums import check_control_flow, loop_and_conditional
folder = Path(sys.argv[1])
assert check_control_flow(["pumice_cuda", "vulkan"], folder, side=128)
with jax.profiler.trace(folder):
    for platform in "pumice_cuda", "vulkan":
        arguments = jax.device_put((numpy.eye(128, dtype="f"), 3), jax.devices(platform)[0])
        loop_and_conditional(*arguments).block_until_ready()
"""


@pytest.mark.skipif(not STANDIN.is_dir(), reason="the library is not from a build with the tests")
def test_vulkan_and_cuda_give_identical_slots_and_a_timeline_each(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    ran = run_python("-c", BOTH_PLATFORMS, tmp_path, JAX_PLATFORMS="pumice_cuda,vulkan", LD_LIBRARY_PATH=STANDIN)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    trace = jax.profiler.ProfileData.from_file(str(next(tmp_path.rglob("*.xplane.pb"))))
    planes = [plane for plane in trace.planes if plane.name.startswith("/device:")]
    names = [[event.name for line in plane.lines for event in line.events] for plane in planes]
    assert [sum(name.startswith("dot_general") for name in plane) for plane in names] == [3, 3]


def test_the_c_example_prints_a_profile(tmp_path):
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "plugin_api/include"]
    subprocess.run(["cc", *flags, ROOT / "examples/profile.c", "-o", tmp_path / "profile", "-ldl"], check=True)
    ran = subprocess.run([tmp_path / "profile", pumice.library_path()], capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    rows = [line.split() for line in ran.stdout.splitlines() if " = f32[" in line]
    assert sorted(row[5] for row in rows) == ["dot_general.3", "reduce.4"]
    assert sum(float(row[1].rstrip("%")) for row in rows) == pytest.approx(100, abs=0.11)


LONG_LOOP = """
import resource, jax, pumice
function = jax.jit(lambda n: jax.lax.while_loop(lambda i: i < n, lambda i: i + 1, 0))
def peak_after(steps):
    assert max(pumice.profile(function, steps)._document["executions"]) == steps + 1
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
short = peak_after(1000)
print(peak_after(100_000) - short)
"""


@pytest.mark.long
def test_a_loop_of_100000_steps_profiles_in_bounded_memory():
    ran = run_python("-c", LONG_LOOP, VK_INSTANCE_LAYERS="")
    assert ran.returncode == 0, ran.stderr
    assert int(ran.stdout) < 2048  # KiB, which is 10 bytes for each launch.
