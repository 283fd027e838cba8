"""What each process of test_hosts.py runs. Usage: host_jobs.py FUNCTION PORT PROCESSES PROCESS"""

import contextlib
import os
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import pumice
import sharded_training
from support import assert_trees_match

DATA_PARALLEL = sharded_training.LAYOUTS["data-parallel"]


def sharded(devices, stack):
    sharding = NamedSharding(Mesh(np.array(devices), ("i",)), P("i"))
    return jax.make_array_from_callback(stack.shape, sharding, stack.__getitem__, stack.dtype)


def on_each(body, stack):
    """Runs `body` on each device's row, with the axis "i"."""

    def on_row(row):
        return jax.tree.map(lambda result: result[None], body(row[0]))

    return jax.jit(jax.shard_map(on_row, mesh=stack.sharding.mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False))


def check_own_rows(devices, body, stack, want):
    stack = sharded(devices, stack)
    own = [k for k, device in enumerate(devices) if device.process_index == jax.process_index()]

    def own_rows(array):
        shards = sorted(array.addressable_shards, key=lambda shard: shard.index[0].start)
        return [np.asarray(shard.data)[0] for shard in shards]

    got = jax.tree.map(own_rows, on_each(body, stack)(stack))
    assert_trees_match(got, jax.tree.map(lambda rows: [rows[k] for k in own], want))


def check_a_sum(devices):
    x = np.arange(3 * len(devices), dtype=np.float32).reshape(-1, 3)
    check_own_rows(devices, lambda row: lax.psum(row, "i"), x, np.stack([x.sum(0)] * len(devices)))


def check_each_collective(devices, width):
    x = np.random.default_rng(0).normal(size=(4, 8, width)).astype(np.float32)
    ring = [(k, (k + 1) % 4) for k in range(4)]

    def body(row):
        return {
            "sum": lax.psum(row, "i"),
            "halves": lax.psum(row, "i", axis_index_groups=[[0, 3], [1, 2]]),
            "gather": lax.all_gather(row, "i", axis=1, tiled=True),
            "scatter": lax.psum_scatter(row, "i", scatter_dimension=0, tiled=True),
            "deal": lax.all_to_all(row, "i", 0, 1, tiled=True),
            "chain": lax.ppermute(row, "i", ring[:-1]),
            "broadcast": lax.pbroadcast(row, "i", 1),
            "loop": lax.fori_loop(0, 7, lambda _, rotated: lax.ppermute(rotated, "i", ring), row),
            "index": lax.axis_index("i"),
        }

    total = x[0] + x[1] + x[2] + x[3]  # In the order of the devices, to the bit.
    want = {
        "sum": np.stack([total] * 4),
        "halves": x + x[::-1],
        "gather": np.stack([np.concatenate(x, 1)] * 4),
        "scatter": total.reshape(4, 2, width),
        "deal": np.stack([np.concatenate(x[:, 2 * k : 2 * k + 2], 1) for k in range(4)]),
        "chain": np.concatenate([0 * x[:1], x[:-1]]),
        "broadcast": np.stack([x[1]] * 4),
        "loop": np.roll(x, 7, 0),
        "index": np.arange(4, dtype=np.int32),
    }
    check_own_rows(devices, body, x, want)


def error_of(body, devices):
    stack = sharded(devices, np.arange(len(devices), dtype=np.int32))
    with pytest.raises(jax.errors.JaxRuntimeError) as raised:
        jax.block_until_ready(on_each(body, stack)(stack))
    return str(raised.value)


def check_a_failure_fails_all(devices):
    def callback(number):
        if number == len(devices) - 1:
            raise ValueError("not on this one")
        return number

    error = error_of(lambda row: lax.psum(jax.pure_callback(callback, row, row), "i"), devices)
    assert "not on this one" in error, error
    assert f":{devices[-1].id} failed" in error or devices[-1] in jax.local_devices(), error


def disagreeing_conditionals(x):
    return lax.cond(lax.axis_index("i") == 0, lambda: lax.psum(x, "i"), lambda: lax.pmax(x, "i"))


def collectives():
    devices, me = jax.devices(), jax.process_index()
    assert [(device.id, device.process_index) for device in devices] == [(0, 0), (1, 0), (2, 1), (3, 1)]
    assert jax.local_devices() == devices[2 * me : 2 * me + 2]
    assert [device.local_hardware_id for device in jax.local_devices()] == [0, 1]
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"addressable|belongs to process"):
        devices[2 - 2 * me].memory_stats()
    assert pumice.group([abs, abs]).devices == jax.local_devices()
    with pytest.raises(ValueError, match="channels do not cross processes"):
        pumice.group([abs, abs], devices[1:3])

    check_each_collective(devices, 2)
    check_each_collective([devices[k] for k in (2, 0, 3, 1)], 40_000)
    assert multihost_utils.process_allgather(np.int32(me + 5)).tolist() == [5, 6]
    multihost_utils.sync_global_devices("test")
    assert jax.pmap(lambda x: lax.psum(x, "i"), "i")(jnp.arange(2) + 10 * me).tolist() == [22, 22]
    check_a_failure_fails_all(devices)


def disagreements():
    pair = jax.devices()[:2]
    check_a_sum(jax.devices()[1:])  # Each of these two leaves a process out.
    check_a_sum(pair)
    if jax.process_index() < 2:
        error = error_of(disagreeing_conditionals, pair)
        assert "deadlock" in error and "all_reduce at" in error, error

        def in_own_round(x):
            def turn(k, total):
                return lax.cond(k == lax.axis_index("i"), lambda: lax.psum(total, "i"), lambda: total)

            return lax.fori_loop(0, 2, turn, x)

        error = error_of(in_own_round, pair)
        assert "in round 0" in error and "in round 1" in error, error
        error = error_of(lambda x: lax.psum(lax.cond(x == 0, lambda: lax.psum(x, "i"), lambda: x), "i"), pair)
        assert "Their loops or conditionals disagree" in error, error
        error = error_of(lambda x: lax.psum(jnp.tile(x, 2 + jax.process_index()), "i"), pair)
        assert "runs another program" in error, error
    check_a_failure_fails_all(jax.devices())
    check_a_sum(jax.devices())


def disagreement_of_cards():
    error = error_of(disagreeing_conditionals, jax.devices()[1:3])
    assert "at another transfer" in error and "all_reduce at" in error, error
    check_a_sum(jax.devices())


def one_sum():
    check_a_sum(jax.devices())


def local_then_global():
    check_a_sum(jax.local_devices())
    print("error:", error_of(lambda x: lax.psum(x, "i"), jax.devices()))


def list_devices():
    with pytest.raises(RuntimeError) as raised:
        jax.devices()
    print("error:", raised.value)


@contextlib.contextmanager
def reporting_errors():
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        print("error:", error)
        raise


def train():
    print("losses:", *sharded_training.train(jax.devices(), DATA_PARALLEL, 3).losses)
    step = sharded_training.step

    def announcing_step(state, texts):
        jax.debug.callback(lambda: print("step"))
        return step(state, texts)

    sharded_training.step = announcing_step
    with reporting_errors():
        sharded_training.train(jax.devices(), DATA_PARALLEL, 10**6)


def gather_for_ever():
    stack = sharded(jax.devices(), np.ones((jax.device_count(), 1 << 20), np.float32))
    gather = on_each(lambda row: lax.all_gather(row, "i"), stack)
    jax.block_until_ready(gather(stack))
    os.environ["PUMICE_PEER_TIMEOUT"] = "3"  # Only now, as the processes take different times to compile.
    with reporting_errors():
        while True:
            jax.block_until_ready(gather(stack))
            print("step")


if __name__ == "__main__":
    function, port, processes, process = sys.argv[1:]
    jax.config.update("jax_cpu_collectives_implementation", None)  # It would listen beyond loopback.
    jax.distributed.initialize(
        f"127.0.0.1:{port}",
        int(processes),
        int(process),
        cluster_detection_method="deactivate",
        coordinator_bind_address=f"127.0.0.1:{port}",
        heartbeat_timeout_seconds=12,  # JAX waits that long for a dead process before it lets this one exit.
    )
    globals()[function]()
