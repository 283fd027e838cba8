"""`pumice.group`: JAX functions that send and receive, each on a device of its own.

Where JAX_PLATFORMS names both of Pumice's platforms, the first two stages are on different ones. Elsewhere this
file also runs itself in that way, on the stand-in for CUDA's driver.
"""

import contextlib
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import gpt2_model
import gpt2_pipeline
import pumice
from pumice import _extension, recv, send
from support import HAS_BOTH, assert_trees_match, run_tests_on_both

X = np.arange(6, dtype=np.float32)
SHARES_MEMORY = HAS_BOTH and not os.environ.get("INTEROP_TEST_REFUSAL")
RuntimeFailure = jax.errors.JaxRuntimeError


@pytest.fixture
def devices(devices):
    yield [jax.devices("pumice_cuda")[0], jax.devices("vulkan")[0], devices[1]] if HAS_BOTH else devices
    with contextlib.suppress(RuntimeFailure):
        jax.effects_barrier()  # A later test must not get the errors that this one provoked.


@pytest.fixture
def pair(devices):
    return lambda *stages: pumice.group(stages, devices[:2])


def echo(x):
    send(recv(x, 1) * 2, 2)


def ask(x):
    send(x, 1)
    return recv(x, 2)


def test_a_round_trip_leaves_each_result_on_its_device(pair, devices):
    def second(x):
        echo(x)
        return x + 1

    run = pair(ask, second)
    for x in (X, jnp.asarray(X) + 1, jax.device_put(X[:2], devices[2])):
        results = run((x,), (x,))
        assert_trees_match(results, (x * 2, x + 1))
        assert [result.devices() for result in results] == [{devices[0]}, {devices[1]}]


def test_a_pytree_of_any_types_and_sizes(pair):
    tree = {
        "small": (np.array([True, False]), np.array([-3, 5, 7], jnp.int4), np.array(1.5, jnp.bfloat16)),
        "complex": np.array([1 + 2j], np.complex64),
        "empty": np.zeros((0, 3), np.float32),
        "large": np.arange(3 << 19, dtype=np.int32).reshape(3, -1),
    }
    like = jax.eval_shape(lambda: tree)
    assert_trees_match(pair(lambda tree: send(tree, 0), lambda: recv(like, 0))((tree,), ()), (None, tree))


def test_keys_constants_and_nothing(pair):
    def first():
        send((jax.random.key(3), 2.5), 2**40)
        send((), 1)
        send(jnp.zeros(0), 2)

    def second():
        key, number = recv((jax.random.key(0), 0.0), 2**40)
        return jax.random.key_data(key), number, recv((), 1), recv(jnp.zeros(0), 2)

    expected = (np.array([0, 3], np.uint32), np.float32(2.5), (), np.zeros(0, np.float32))
    assert_trees_match(pair(first, second)((), ())[1], expected)


def test_an_exchange_in_a_loop(pair):
    def stage(out, back, x):
        def step(_, x):
            send(x, out)
            return x - 2 * recv(x, back)

        return lax.fori_loop(0, 7, step, x)

    a, b = X, -X + 1
    results = pair(partial(stage, 1, 2), partial(stage, 2, 1))((a,), (b,))
    for _ in range(7):
        a, b = a - 2 * b, b - 2 * a
    assert_trees_match(results, (a, b))


def test_what_is_sent_is_the_value_before_it_is_updated_in_place(pair):
    def first(x):
        def step(i, x):
            send(x, 1)
            return x.at[i].set(-1)

        return lax.fori_loop(0, 6, step, x)

    run = pair(jax.jit(first, donate_argnums=0), lambda: lax.map(lambda _: recv(X, 1), X))
    assert_trees_match(run((jnp.asarray(X),), ()), (np.full_like(X, -1), np.where(np.tri(6, k=-1), -1, X)))


def test_one_stage_ends_the_others_loop_from_its_condition(pair):
    def leader(n):
        def goes_on(n):
            send(n != 1, 1)
            return n != 1

        def step(n):
            send(n, 2)
            return jnp.where(n % 2, 3 * n + 1, n // 2)

        return lax.while_loop(goes_on, step, n)

    run = pair(leader, lambda: lax.while_loop(lambda _: recv(True, 1), lambda total: total + recv(0, 2), 0))
    assert [int(run((n,), ())[1]) for n in (6, 1)] == [6 + 3 + 10 + 5 + 16 + 8 + 4 + 2, 0]


def test_conditionals_and_calls_in_a_loop(pair):
    def first(x):
        branches = [lambda x: x + 1, jax.jit(ask), lambda x: recv(x, 3) + x]
        return lax.fori_loop(0, 7, lambda i, x: lax.switch(i % 3, branches, x), x)

    def second(x):
        branches = [lambda _: None, jax.jit(echo), lambda x: send(x, 3)]
        lax.while_loop(lambda i: i < 7, lambda i: lax.switch(i % 3, branches, x) or i + 1, 0)

    assert_trees_match(pair(first, second)((X,), (X,))[0], ((X + 1) * 2 + X + 1) * 2 + X + 1)


def test_a_ring_of_three(devices):
    def stage(k, x):
        def step(_, x):
            send(x, k)
            return recv(x, (k - 1) % 3) + k

        return lax.fori_loop(0, 3, step, x)

    results = pumice.group([partial(stage, k) for k in range(3)], devices[:3])((X,), (2 * X,), (3 * X,))
    assert_trees_match(results, (X + 3, 2 * X + 3, 3 * X + 3))


def test_the_calls_that_jax_adds_are_no_part_of_the_nest(pair):
    wrapped = jax.custom_jvp(jax.checkpoint(jax.named_call(ask)))
    wrapped.defjvp(lambda primals, tangents: (ask(*primals), tangents[0]))
    run = pair(
        lambda x: lax.scan(lambda x, _: (wrapped(x), None), x, length=3)[0],
        lambda x: lax.while_loop(lambda i: i < 3, lambda i: echo(x) or i + 1, 0),
    )
    assert_trees_match(run((X,), (X,))[0], 8 * X)


def test_gradients_cross_channels_by_a_custom_rule(pair):
    remote = jax.custom_vjp(ask)
    remote.defvjp(lambda x: (ask(x), None), lambda _, cotangent: (send(cotangent, 3) or recv(cotangent, 4),))

    def serve(x):
        lax.fori_loop(0, 2, lambda *_: echo(x), None)
        lax.fori_loop(0, 2, lambda *_: send(2 * recv(x, 3), 4), None)

    run = pair(jax.grad(lambda x: lax.fori_loop(0, 2, lambda _, x: remote(x * x), x).sum()), serve)
    assert_trees_match(run((X,), (X,))[0], 32 * X**3)


def test_host_callbacks_may_have_the_channels_numbers(pair):
    seen = []

    def first(x):
        jax.debug.callback(seen.append, x)
        return jax.pure_callback(np.negative, x, ask(x))

    assert_trees_match(pair(first, echo)((X,), (X,))[0], -2 * X)
    assert_trees_match(seen, [X])


def test_independent_work_stands_between_a_start_and_its_done(devices):
    def stage(x, w):
        send(x, 1)
        return recv(x, 2) + (w @ w)[0]

    text = jax.jit(stage).lower(*jax.device_put((X, np.ones((6, 6), np.float32)), devices[0])).compile().as_text()
    order = re.findall(r"stablehlo\.send|pumice\.send_done|pumice\.recv_start|stablehlo\.recv|dot_general", text)
    work = order.index("dot_general")
    assert order.index("stablehlo.send") < work < order.index("pumice.send_done")
    assert order.index("pumice.recv_start") < work < order.index("stablehlo.recv")


def test_calls_run_ahead_and_from_several_threads(pair):
    run = pair(ask, echo)

    def chain(x):
        for _ in range(10):
            x, _ = run((x,), (X,))
        return x

    with ThreadPoolExecutor(3) as threads:
        assert_trees_match(list(threads.map(chain, [X, X + 1, X + 2])), [1024 * (X + k) for k in range(3)])


def test_a_stage_is_compiled_once(pair, caplog):
    run = pair(jax.jit(lambda x, n: ask(x * n), static_argnums=1), lambda x: echo(x))
    with jax.log_compiles():
        results = [run((X, n), (X,))[0] for n in (1, 1, 3, 1)]
    assert_trees_match(results, [2 * X, 2 * X, 6 * X, 2 * X])
    assert caplog.text.count("Finished XLA compilation") == 3


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (lambda x: recv(x, 1), r"stablehlo.recv on channel 2 at .*test_groups.py:\d+ of stage 0 \(ask\) has no send"),
        (lambda x: echo(x[:2]), "equal shapes"),
        (lambda x: jax.jit(echo)(x), "same nest.*func.call @echo"),
        (lambda x: lax.fori_loop(0, 1, lambda *_: echo(x), None), "same nest.*while body"),
        (lambda x: (echo(x), echo(x)), "exactly one recv"),
    ],
)
def test_a_refusal_takes_no_argument(pair, devices, second, words):
    x = jax.device_put(X, devices[0])
    with pytest.raises(ValueError, match=words):
        pair(jax.jit(ask, donate_argnums=0), second)((x,), (X,))
    assert_trees_match(x, X)


def test_a_deadlock_is_refused(pair):
    with pytest.raises(ValueError, match=r"deadlock: stablehlo.recv on channel 2 at .*test_groups.py"):
        pair(lambda: send(recv(X, 2), 1), echo)((), (X,))


def test_a_stage_runs_only_in_a_group(devices):
    x = jax.device_put(X, devices[0])
    with pytest.raises(RuntimeFailure, match=r"FAILED_PRECONDITION.*module group"):
        jax.jit(ask, donate_argnums=0)(x)
    assert_trees_match(x, X)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: send(X, 1), "pumice.send on channel 1 runs only in a stage"),
        (lambda: recv(X, -1), "a channel is a number from 0"),
        (lambda: jax.jit(send)(X, 1), "cannot be traced"),
        (lambda: jax.jit(jax.grad(lambda x: ask(x).sum()))(X), "send on channel 1 cannot be differentiated"),
        (lambda: jax.jit(jax.vmap(ask))(X), "send on channel 1 cannot be mapped"),
        (lambda: jax.jit(jax.vmap(echo))(X), "recv on channel 1 cannot be mapped"),
        (lambda: pumice.group([ask, echo], jax.devices()[:1]), "one device for each"),
        (lambda: pumice.group([ask, echo], jax.devices()[:1] * 2), "a device of its own"),
        (lambda: pumice.group([ask], jax.devices("cpu")[:1]), "Pumice's devices"),
        (lambda: pumice.group([ask] * 99), "PUMICE_VIRTUAL_DEVICES=99"),
        (lambda: pumice.group([ask])(X), "a tuple of arguments for each"),
        (lambda: jax.jit(pumice.group([ask]))((X,)), "under jax.jit"),
    ],
)
def test_mistakes_are_explained(mistake, words):
    with pytest.raises((TypeError, ValueError), match=words):
        mistake()


def counted(step):
    return lambda n: lax.fori_loop(0, n, lambda _, x: step(x), X)


@pytest.mark.parametrize("rounds", [(2, 3), (3, 2), (0, 1), (9, 1)], ids=str)
def test_loops_that_disagree_give_an_error_that_names_the_channel(pair, rounds):
    run = pair(counted(lambda x: send(x, 5) or x + 1), counted(lambda x: x + recv(x, 5)))
    with pytest.raises(RuntimeFailure, match="channel 5"):
        jax.block_until_ready(run(rounds[:1], rounds[1:]))
    assert_trees_match(run((2,), (2,)), (X + 2, 3 * X + 1))


@pytest.mark.parametrize("shift", [0, 1])
def test_conditionals_that_disagree_never_pass_a_value_to_another_round(pair, shift):
    def stage(step):
        return lambda k: lax.fori_loop(0, 2, lambda i, x: lax.cond(i == k, step, lambda x: x, x), X)

    run = pair(stage(lambda x: send(x, 5) or x), stage(lambda x: recv(x, 5)))
    with pytest.raises(RuntimeFailure, match="channel 5"):
        jax.block_until_ready(run((shift,), (1 - shift,)))


def test_a_failing_stage_fails_the_other(pair):
    def broken(_):
        raise ZeroDivisionError("the stage broke")

    result, _ = pair(ask, lambda x: send(jax.pure_callback(broken, x, recv(x, 1)), 2))((X,), (X,))
    with pytest.raises(RuntimeFailure, match="the stage broke"):
        result.block_until_ready()


def test_a_stage_whose_argument_has_failed_fails_the_other(pair, devices):
    failed = jax.jit(lambda x: jax.pure_callback(lambda _: 1 / 0, x, x))(jax.device_put(X, devices[1]))
    result, _ = pair(ask, lambda x: send(recv(x, 1) + x, 2))((X,), (failed,))
    with pytest.raises(RuntimeFailure, match="division by zero"):
        result.block_until_ready()


def test_a_stage_that_cannot_start_does_not_hold_up_the_others(pair, devices):
    run, deleted = pair(ask, lambda x: send(recv(x, 1) + x, 2)), jax.device_put(X, devices[1])
    assert_trees_match(run((X,), (deleted,))[0], 2 * X)
    deleted.delete()
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        run((X,), (deleted,))
    assert_trees_match(run((X,), (X,))[0], 2 * X)


def test_a_stage_waits_no_longer_than_the_timeout(pair, monkeypatch):
    monkeypatch.setenv("PUMICE_PEER_TIMEOUT", "0.2")
    is_over = threading.Event()

    def slow(x):
        assert is_over.wait(60)
        return x

    result, _ = pair(ask, lambda x: send(jax.pure_callback(slow, x, recv(x, 1)), 2))((X,), (X,))
    with pytest.raises(RuntimeFailure, match=r"DEADLINE_EXCEEDED.*channel 2.*PUMICE_PEER_TIMEOUT"):
        result.block_until_ready()
    is_over.set()


def test_each_device_has_its_own_profile(pair, devices):
    def second(w):
        send(recv(X, 1) @ w, 2)

    x = jax.device_put(X, devices[0])
    run = pair(jax.jit(lambda x: ask(jnp.sort(x)), donate_argnums=0), second)
    profiles = pumice.profile_devices(run, (x,), (np.eye(6, dtype=np.float32),))
    timed = [{slot.name.split(".")[0] for slot in p.slots if p.counters[slot.index] > 0} for p in profiles]
    assert [names & {"sort", "dot_general"} for names in timed] == [{"sort"}, {"dot_general"}]
    assert all({"send", "recv"} <= names for names in timed)
    assert not x.is_deleted()


@pytest.mark.skipif(HAS_BOTH, reason="a mesh is of one platform")
def test_each_device_of_a_sharded_function_has_its_own_profile(devices):
    mesh = jax.sharding.Mesh(devices[1:4], ("x",))

    @partial(jax.shard_map, mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"))
    def only_the_second_sorts(x):
        return lax.cond(lax.axis_index("x") == 1, jnp.sort, jnp.negative, x)

    x = jax.device_put(X, jax.NamedSharding(mesh, jax.P("x")))
    for function in (only_the_second_sorts, jax.jit(only_the_second_sorts).lower(x).compile()):
        profiles = pumice.profile_devices(function, x)
        sorting = [sum(p.counters[slot.index] for slot in p.slots if slot.name.startswith("sort")) for p in profiles]
        assert [time > 0 for time in sorting] == [False, True, False]


def test_the_variable_saves_a_profile_of_each_stage(pair, monkeypatch, tmp_path):
    monkeypatch.setenv("PUMICE_PROFILE", str(tmp_path))
    run = pair(lambda x: ask(x), lambda x: send(recv(x, 1), 2) or x)
    assert_trees_match(run((X,), (X,)), (X, X))
    del run
    jax.clear_caches()
    assert len([pumice.Profile.load(file) for file in tmp_path.glob("*.json")]) == 2


def test_gpt2_in_two_gives_the_tokens_of_one_device(devices):
    config, prompt = gpt2_model.TINY, [17, 900, 4, 311, 56]
    params = gpt2_model.random_params(config)
    with jax.default_matmul_precision("float32"):
        tokens = gpt2_pipeline.generate(config, params, prompt, 16, devices[:2])
        assert tokens == list(gpt2_model.generate(config, jax.device_put(params), prompt, 16))
    assert len(set(tokens)) > 3, "a model that repeats one token tests little"


def moved_by(action):
    before = _extension.transfers()
    jax.block_until_ready(action())
    after = _extension.transfers()
    return [after[key] - before[key] for key in ("bridged_bytes", "downloaded_bytes", "uploaded_bytes")]


def test_arrays_stay_on_the_card_only_between_vulkan_and_cuda(pair, devices):
    x = np.ones(50_001, np.float32)
    arguments = [(jax.block_until_ready(jax.device_put(x, device)),) for device in devices[:2]]
    run = pair(
        lambda x: lax.fori_loop(0, 40, lambda _, x: ask(x) / 2, x),
        lambda x: lax.fori_loop(0, 40, lambda *_: echo(x), None),
    )
    assert_trees_match(run(*arguments)[0], x)  # The first call also uploads constants.
    arrays = [size // x.nbytes for size in moved_by(lambda: run(*arguments))]  # The rest is guard zones.
    assert arrays == ([80, 0, 0] if SHARES_MEMORY else [0, 80, 80])


def test_a_send_never_waits_for_a_slot_of_the_bridge(pair):
    channels = range(40)

    def first():
        for channel in channels:
            send(X + channel, channel)

    def second():
        last = recv(X, channels[-1])  # The loop needs it, so none of the others is taken before all are sent.
        last = lax.while_loop(lambda x: x[0] < 0, jnp.negative, last)
        return [*(recv(X, channel) + last for channel in channels[:-1]), last]

    run = pair(first, second)
    for _ in range(2):
        results = []
        bridged, _, _ = moved_by(lambda results=results: results.append(jax.block_until_ready(run((), ())[1])))
        assert_trees_match(results[0], [*(2 * X + channel + 39 for channel in channels[:-1]), X + 39])
        assert bridged == (16 * X.nbytes if SHARES_MEMORY else 0)


@pytest.mark.skipif(HAS_BOTH, reason="this is that run")
class TestOnVulkanAndTheStandIn:
    def test_one_card(self):
        run_tests_on_both(__file__, "gpt2 or card or slot or pytree or exchange or in_place or loops_that or profile")

    def test_two_cards(self):
        run_tests_on_both(__file__, "only_between", layer=False, INTEROP_TEST_REFUSAL="different cards")


def test_ordered_effects_keep_their_order_in_each_stage_and_around_the_group(pair):
    seen = []

    def note(word):
        jax.debug.callback(lambda: seen.append(word), ordered=True)

    def first(x):
        note("a")
        send(x, 1)
        note("b")

    def second():
        y = recv(X, 1)
        note("c")
        note("d")
        return y

    run = pair(first, second)
    for _ in range(2):
        seen.clear()
        jax.jit(lambda: note("before"))()
        _, y = run((X,), ())
        jax.jit(lambda: note("after"))()
        jax.effects_barrier()
        assert_trees_match(y, X)
        assert (seen[0], sorted(seen[1:-1]), seen[-1]) == ("before", list("abcd"), "after")
        assert seen.index("a") < seen.index("b")
        assert seen.index("c") < seen.index("d")


def test_a_stage_that_asks_for_another_device_is_refused(pair, devices):
    elsewhere = jax.jit(lambda: recv(X, 1), out_shardings=jax.sharding.SingleDeviceSharding(devices[2]))
    with pytest.raises(ValueError, match=r"stage 1 .* is to run on"):
        pair(lambda x: send(x, 1), elsewhere)((X,), ())


def test_a_compiled_stage_is_refused(pair):
    with pytest.raises(TypeError, match="compiles its own stages"):
        pair(jax.jit(abs).lower(X).compile(), abs)


def test_a_mesh_around_the_call_does_not_reach_the_stages(pair, devices):
    with jax.set_mesh(jax.make_mesh((2,), ("x",), devices=[d for d in devices if d.platform == devices[1].platform])):
        assert_trees_match(pair(ask, echo)((X,), (X,))[0], 2 * X)
