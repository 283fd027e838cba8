"""Host callbacks and effects: their values, their order, their errors, and JAX inside them."""

import json
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify, io_callback

import pumice
from support import assert_matches_cpu, assert_trees_match, run_text

PATIENCE = 60  # Seconds after which a wait counts as a deadlock.
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def on_host(function, x):
    return jax.pure_callback(function, jax.typeof(x), x, vmap_method="sequential")


def on_device(x):
    """JAX hands a callback arrays of the CPU's."""
    return jax.device_put(np.asarray(x), jax.devices()[0])


@pytest.fixture(autouse=True)
def no_effects_left():
    yield
    jax.effects_barrier()


@pytest.fixture
def log():
    return []


def test_several_arguments_and_results_with_work_between(family):
    def host(a, b, empty):
        return np.asarray(a).T[::-1] * b, np.int32(empty.shape[1]), np.zeros((0, 2), np.float32)

    def f(x):
        shapes = [jax.ShapeDtypeStruct(*each) for each in [((3, 2), "float32"), ((), "int32"), ((0, 2), "float32")]]
        y, n, empty = jax.pure_callback(host, tuple(shapes), x + 1, 2.0, jnp.zeros((0, 5)))
        return y @ x + n, empty, on_host(np.negative, x), x

    assert_matches_cpu(f, X)


@pytest.mark.parametrize(
    "dtype",
    [
        "bool",
        "int4",
        "uint2",
        "int8",
        "uint16",
        "int32",
        "int64",
        "float8_e4m3fn",
        "float4_e2m1fn",
        "bfloat16",
        "float16",
        "float64",
        "complex64",
        "complex128",
    ],
)
def test_every_kind_of_type_passes_both_ways(dtype):
    x = np.array([[0, 1, 3], [-2, 1, 0]]).astype(jnp.dtype(dtype))
    jax.config.update("jax_enable_x64", True)  # Unlike the context manager, this reaches the callback's thread.
    try:
        assert_trees_match(jax.jit(lambda x: on_host(lambda x: np.asarray(x)[::-1], x))(x), x[::-1])
    finally:
        jax.config.update("jax_enable_x64", False)


def test_arrays_larger_than_the_staging_ring_and_arguments_that_are_kept(log):
    x = np.arange(9 << 20, dtype=np.int32)
    np.testing.assert_array_equal(jax.jit(lambda x: on_host(np.flip, x + 1))(x), x[::-1] + 1)
    keep = jax.jit(lambda x: jax.debug.callback(log.append, x))
    for step in range(20):
        keep(np.full(1000, step))
    jax.effects_barrier()
    np.testing.assert_array_equal(log, np.arange(20).repeat(1000).reshape(20, 1000))


def test_loops_and_conditionals(family):
    def f(x, n):
        def body(state):
            i, x = state
            return i + 1, lax.switch(i % 3, [lambda: on_host(np.square, x), lambda: x + 1, lambda: on_host(np.flip, x)])

        _, x = lax.while_loop(lambda state: on_host(np.negative, state[0]) > -n, body, (0, x))
        return lax.scan(lambda carry, row: (on_host(np.cumsum, carry + row), carry), x[0], x)

    assert_matches_cpu(f, X, 5)


def test_vmap_and_grad(log):
    @jax.custom_vjp
    def cube(x):
        return on_host(lambda x: x**3, x)

    cube.defvjp(lambda x: (cube(x), x), lambda x, g: (g * on_host(lambda x: 3 * x**2, x),))

    def loss(x):
        jax.debug.callback(lambda x: log.append(float(x)), x, ordered=True)
        return cube(x)

    np.testing.assert_array_equal(jax.jit(jax.vmap(jax.grad(loss)))(X[1]), 3 * X[1] ** 2)
    jax.effects_barrier()
    assert log == [3, 4, 5]


@pytest.mark.parametrize("ordered", [False, True])
def test_effects_are_never_removed_merged_or_reordered(ordered, log):
    def note(label, *arrays):
        io_callback(lambda *_: log.append(label), None, *arrays, ordered=ordered)

    def count(i):
        note("condition")
        return i < 2

    twice = jax.jit(lambda x: note("twice", x))

    @jax.jit
    def f(x, flag):
        note("late operand", (x @ x.T).sum())
        twice(x), twice(x)
        note("empty", x[:0])
        lax.fori_loop(0, 3, lambda i, unused: note("counted") or unused, x)
        lax.while_loop(count, lambda i: i + 1, 0)
        lax.cond(flag, lambda: note("taken"), lambda: note("skipped"))
        lax.fori_loop(0, 0, lambda i, unused: note("never") or unused, x)

    f(X, True), f(X, False)
    jax.effects_barrier()
    before = ["late operand", "twice", "twice", "empty", *["counted"] * 3, *["condition"] * 3]
    assert log == [*before, "taken", *before, "skipped"]


def test_ordered_effects_keep_their_order_across_platforms(log):
    f = jax.jit(lambda x: io_callback(lambda x: log.append(int(x)), None, x, ordered=True))
    for step in range(8):
        f(jax.device_put(step, jax.devices("cpu" if step % 3 == 1 else None)[0]))
    jax.effects_barrier()
    assert log == list(range(8))


def test_debug_print(capsys):
    jax.jit(lambda x: jax.debug.print("sum {} of {x}", x.sum(), x=x[0]))(X)
    jax.jit(lambda: jax.debug.print("no arguments", ordered=True))()
    jax.effects_barrier()
    assert capsys.readouterr().out == "sum 15.0 of [0. 1. 2.]\nno arguments\n"


def test_checkify():
    def f(x):
        checkify.debug_check(x.min() > 0, "the least is {}", x.min())
        return jnp.sqrt(x)

    error, _ = jax.jit(checkify.checkify(f))(X)
    assert "the least is 0.0" in error.get()
    np.testing.assert_array_equal(jax.jit(f)(X * X), X)


@pytest.mark.parametrize("ordered", [False, True])
def test_an_exception_fails_its_own_call_alone(ordered, log):
    def host(x):
        log.append(int(x))
        if x == 1:
            raise ValueError("one is not allowed")
        return x

    @jax.jit
    def f(x):
        return lax.fori_loop(0, 2, lambda _, x: io_callback(host, jax.typeof(x), x, ordered=ordered) + 10, x)

    failed = f(np.int32(1))
    for wait in (failed.block_until_ready, (failed + 1).block_until_ready, jax.effects_barrier):
        with pytest.raises(jax.errors.JaxRuntimeError, match="one is not allowed"):
            wait()
    jax.effects_barrier()
    f(np.int32(1))
    assert f(np.int32(2)) == 22
    assert log == [1, 1, 2, 12]


def test_a_wrong_result_is_an_error():
    with pytest.raises(jax.errors.JaxRuntimeError, match="Incorrect output shape"):
        jax.jit(lambda x: on_host(np.sum, x))(X)
        jax.effects_barrier()


def test_a_callback_runs_its_own_caller_on_the_same_device():
    def host(n):
        return np.int32(1) if n == 0 else np.asarray(factorial(on_device(n - 1)))

    @jax.jit
    def factorial(n):
        return on_host(host, n) * jnp.maximum(n, 1)  # `n` is read after other calls have rewritten the table.

    assert [int(factorial(np.int32(n))) for n in (5, 3)] == [120, 6]


def test_a_callback_waits_for_other_threads_while_its_caller_is_far_ahead():
    increment = jax.jit(lambda x: on_host(lambda x: x + 1, x))
    is_ahead = threading.Event()

    def host(x):
        assert is_ahead.wait(PATIENCE)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: np.asarray(increment(on_device(x)) * 2)).result(PATIENCE)

    one = jnp.int32(1)
    x = jax.jit(lambda x: on_host(host, x))(one)
    for step in range(300):
        if step == 253:  # The queue is about to be full.
            is_ahead.set()
        x = x + one
    assert x == 304


def test_only_independent_work_overtakes_a_callback(log):
    may_return = threading.Event()

    def host(x):
        assert may_return.wait(PATIENCE)
        log.append("first")
        return x

    x, y = jnp.array(X), jnp.array(X)
    held = jax.jit(lambda x: on_host(host, x[0]) + x)(x)
    reader = held + y
    overwrite = jax.jit(lambda x: x * 0 - 1, donate_argnums=0)
    donors = overwrite(x), overwrite(y)
    jax.jit(lambda: jax.debug.callback(lambda: log.append("second")))()
    np.testing.assert_array_equal(jnp.array(X) * 2, X * 2)
    assert not any(each.is_ready() for each in (held, reader, *donors)) and not log
    may_return.set()
    assert_trees_match((held, reader, donors), (X[0] + X, X[0] + 2 * X, (X * 0 - 1,) * 2))
    jax.effects_barrier()
    assert log == ["first", "second"]


def test_threads_share_an_executable():
    f = jax.jit(lambda x: lax.fori_loop(0, 5, lambda _, y: on_host(lambda y: y + 1, y) + x, x))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: int(f(np.int32(x))), range(24))) == [6 * x + 5 for x in range(24)]


def test_profile_counts_transfers_and_analyze_reads_them(tmp_path):
    f = jax.jit(lambda x: lax.fori_loop(0, 3, lambda _, x: on_host(np.negative, x) * 2, x))
    profile = pumice.profile(f, X)
    for category in ("send", "recv"):
        (time,) = (
            time for slot, time in zip(profile.slots, profile.counters, strict=True) if slot.category == category
        )
        assert time > 0 and category in str(profile)
    (tmp_path / "f.mlir").write_text(f.lower(X).as_text())
    command = [sys.executable, "-m", "pumice", "analyze", "--json", tmp_path / "f.mlir"]
    (module,) = json.loads(subprocess.check_output(command))["modules"]
    assert {"send", "recv"} < {slot["category"] for slot in module["slots"]}


SEND = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {{
  %0 = stablehlo.create_token : !stablehlo.token
  %1 = "stablehlo.send"(%x, %0) {{channel_handle = #stablehlo.channel_handle<handle = 7, type = {type}>,
      is_host_transfer = {to_host}}} : (tensor<f32>, !stablehlo.token) -> !stablehlo.token
  return %x : tensor<f32>
}}"""


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (SEND.format(type=2, to_host="true"), "sends to the host on channel 7, but the call has no callback"),
        (SEND.format(type=1, to_host="false"), "only in a module group"),
    ],
)
def test_a_send_with_no_other_end_is_refused(program, message):
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        run_text(jax.devices()[0], program, np.float32(1))


def start(script):
    prelude = "import os, time, jax, numpy as np\nfrom jax import lax\nfrom jax.experimental import io_callback\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        return *process.communicate(timeout=PATIENCE), process.returncode
    finally:
        process.kill()


def test_exit_waits_for_the_effects_in_flight():
    script = """
        def slow_print(x):
            time.sleep(0.05)
            print(x)
        f = jax.jit(lambda x: jax.debug.callback(slow_print, x))
        for step in range(5):
            f(step)
    """
    assert finish(start(script)) == ("0\n1\n2\n3\n4\n", "", 0)


@pytest.mark.parametrize(
    ("callback", "wait"),
    [
        ("pass", "jax.effects_barrier()"),
        pytest.param("pass", "np.asarray(result)", marks=pytest.mark.long),
        pytest.param("pass", "", marks=pytest.mark.long),
        pytest.param("while True: pass", "result.block_until_ready()", marks=pytest.mark.long),
        pytest.param("time.sleep(1e6)", "(result + 1).block_until_ready()", marks=pytest.mark.long),
    ],
)
def test_ctrl_c_ends_an_endless_loop_of_callbacks(callback, wait):
    script = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        has_started = threading.Event()
        def host():
            has_started.set()
            {callback}
        step = lambda x: io_callback(host, None, ordered=True) or x
        result = jax.jit(lambda x: lax.while_loop(lambda x: x > 0, step, x))(1)
        result + 1
        has_started.wait()
        timer = threading.Timer(0.3, os.write, (1, b"ready\\n"))
        timer.daemon = True  # Else Python's own wait for it could take the signal.
        timer.start()
        {wait}
    """
    process = start(script)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    _, errors, status = finish(process)
    assert "KeyboardInterrupt" in errors
    assert status == (-signal.SIGINT if wait else 0), errors
