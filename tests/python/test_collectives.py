"""shard_map and pmap, against NumPy."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.extend.backend import get_compile_options
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from support import assert_trees_match


def on_each(devices, body, *stacks):
    """Runs `body` on row k of each stack on device k, with the axis "i", and stacks the results."""

    def on_row(*rows):
        return jax.tree.map(lambda result: result[None], body(*(row[0] for row in rows)))

    mesh = Mesh(np.array(devices[: len(stacks[0])]), ("i",))
    mapped = jax.shard_map(on_row, mesh=mesh, in_specs=P("i"), out_specs=P("i"), check_vma=False)
    return jax.device_get(jax.jit(mapped)(*stacks))


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(len(shape)).integers(0, 9, shape).astype(dtype)


def everywhere(array, count):
    return np.stack([array] * count)


@pytest.mark.parametrize("count", [2, 3, 8])
def test_each_collective(devices, count):
    x = integers(count, 2 * count, count)
    ring = [(k, (k + 1) % count) for k in range(count)]

    def body(row):
        return {
            "sum": lax.psum(row, "i"),
            "max": lax.pmax(row, "i"),
            "gather": lax.all_gather(row, "i", axis=1, tiled=True),
            "scatter": lax.psum_scatter(row, "i", scatter_dimension=0, tiled=True),
            "deal": lax.all_to_all(row, "i", 0, 1, tiled=True),
            "ring": lax.ppermute(row, "i", ring),
            "chain": lax.ppermute(row, "i", ring[:-1]),
            "broadcast": lax.pbroadcast(row, "i", 1),
            "index": lax.axis_index("i"),
        }

    want = {
        "sum": everywhere(x.sum(0), count),
        "max": everywhere(x.max(0), count),
        "gather": everywhere(np.concatenate(x, 1), count),
        "scatter": x.sum(0).reshape(count, 2, count),
        "deal": np.stack([np.concatenate(x[:, 2 * k : 2 * k + 2], 1) for k in range(count)]),
        "ring": np.roll(x, 1, 0),
        "chain": np.concatenate([0 * x[:1], x[:-1]]),
        "broadcast": everywhere(x[1], count),
        "index": np.arange(count, dtype=np.int32),
    }
    assert_trees_match(on_each(devices, body, x), want)


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.float16, jnp.bfloat16, np.complex64])
def test_a_sum_of_each_kind_of_type(devices, dtype):
    x = integers(4, 5, dtype=dtype)
    assert_trees_match(on_each(devices, lambda row: lax.psum(row, "i"), x), everywhere(x.sum(0, dtype), 4))


@pytest.mark.parametrize("length", [5, 1 << 16, 65537], ids=["gathered", "in two steps", "padded"])
def test_a_sum_adds_in_the_order_of_the_devices(devices, length):
    x = (np.random.default_rng(0).normal(size=(4, length)) * 10.0 ** np.arange(4)[:, None]).astype(np.float32)
    want = functools.reduce(np.add, x)
    assert (want != functools.reduce(np.add, x[::-1])).any()
    assert_trees_match(on_each(devices, lambda row: lax.psum(row, "i"), x), everywhere(want, 4))


def test_groups_of_unequal_size(devices):
    x = integers(6, 3)
    groups = [[4, 0, 2], [1], [3, 5]]
    want = np.stack([x[next(group for group in groups if k in group)].sum(0) for k in range(6)])
    assert_trees_match(on_each(devices, lambda row: lax.psum(row, "i", axis_index_groups=groups), x), want)


def test_empty_arrays(devices):
    x = integers(4, 0, 3)
    got = on_each(devices, lambda row: (lax.psum(row, "i"), lax.all_gather(row, "i", axis=1, tiled=True)), x)
    assert [result.shape for result in got] == [(4, 0, 3), (4, 0, 12)]


def test_axes_of_a_mesh_of_rank_three(devices):
    x = integers(2, 2, 2)

    def body(one):
        return lax.psum(one, ("a", "c")) + 100 * lax.axis_index(("c", "b")), lax.all_gather(one, ("c", "a")).reshape(
            1, 1, 4
        )

    mesh, spec = Mesh(np.array(devices).reshape(2, 2, 2), ("a", "b", "c")), P("a", "b", "c")
    sums, gathered = jax.jit(jax.shard_map(body, mesh=mesh, in_specs=spec, out_specs=spec))(x)
    _, b, c = np.indices(x.shape)
    np.testing.assert_array_equal(sums, x.sum((0, 2), keepdims=True) + 100 * (2 * c + b))
    np.testing.assert_array_equal(gathered[1, :, :4], x.transpose(1, 2, 0).reshape(2, 4))


def test_collectives_in_loops_and_conditionals(devices):
    def body(row):
        def step(state):
            turn, total = state
            rotate = functools.partial(lax.ppermute, axis_name="i", perm=[(k, (k + 1) % 4) for k in range(4)])
            return turn + 1, lax.cond(turn % 2 == 0, rotate, lambda t: t + lax.axis_index("i"), total)

        turns, total = lax.while_loop(lambda state: lax.psum(state[1].sum(), "i") < 200, step, (0, row))
        return turns, lax.scan(lambda carry, _: (carry + lax.pmin(carry, "i"), None), total, length=3)[0]

    x = want = integers(4, 3, dtype=np.int32)
    turns = 0
    while want.sum() < 200:
        want, turns = np.roll(want, 1, 0) if turns % 2 == 0 else want + np.arange(4)[:, None], turns + 1
    for _ in range(3):
        want = want + want.min(0)
    assert_trees_match(on_each(devices, body, x), (np.full(4, turns, np.int32), want.astype(np.int32)))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x: lax.fori_loop(0, lax.axis_index("i") + 1, lambda _, t: lax.psum(t, "i"), x), "which has ended"),
        (lambda x: lax.cond(lax.axis_index("i") == 0, lambda: lax.psum(x, "i"), lambda: lax.pmax(x, "i")), "deadlock"),
    ],
    ids=["loops", "conditionals"],
)
def test_devices_that_disagree_get_an_error_and_stay_usable(devices, body, words):
    x = integers(2, 3)
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"(?s)(?=.*all_reduce at .*test_collectives.py)(?=.*{words})"):
        on_each(devices, body, x)
    assert_trees_match(on_each(devices, lambda row: lax.psum(row, "i"), x), everywhere(x.sum(0), 2))


def test_a_device_that_fails_fails_the_others(devices):
    def callback(number):
        if number == 2:
            raise ValueError("not on this one")
        return number

    def body(row):
        return lax.psum(jax.pure_callback(callback, row, row), "i")

    mapped = jax.shard_map(
        body, mesh=Mesh(np.array(devices[:4]), ("i",)), in_specs=P("i"), out_specs=P("i"), check_vma=False
    )
    result = jax.jit(mapped)(np.arange(4))
    for shard in result.addressable_shards:
        with pytest.raises(jax.errors.JaxRuntimeError, match="not on this one"):
            np.asarray(shard.data)
    with pytest.raises(jax.errors.JaxRuntimeError, match="not on this one"):
        jax.effects_barrier()


def test_a_callback_runs_on_each_device(devices):
    seen = []
    on_each(devices, lambda row: (io_callback(seen.append, None, row, ordered=True), row)[1], np.arange(4))
    jax.effects_barrier()
    assert sorted(seen) == [0, 1, 2, 3]


def test_pmap_on_devices_in_any_order(devices):
    x = integers(3, 2)
    got = jax.pmap(lambda row: lax.all_gather(row, "i"), "i", devices=[devices[5], devices[1], devices[6]])(x)
    np.testing.assert_array_equal(got, everywhere(x, 3))


GRID = """
func.func @main() -> (tensor<1xui32>, tensor<4xui32>, tensor<2xui32>, tensor<1xui32>) {
  %r = stablehlo.replica_id : tensor<ui32>
  %p = stablehlo.partition_id : tensor<ui32>
  %ten = stablehlo.constant dense<10> : tensor<ui32>
  %tens = stablehlo.multiply %r, %ten : tensor<ui32>
  %sum = stablehlo.add %tens, %p : tensor<ui32>
  %x = stablehlo.reshape %sum : (tensor<ui32>) -> tensor<1xui32>
  %all = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64, replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>,
    channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>} : (tensor<1xui32>) -> tensor<4xui32>
  %replicas = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64, replica_groups = dense<> : tensor<0x0xi64>}
    : (tensor<1xui32>) -> tensor<2xui32>
  %moved = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[1, 0]]> : tensor<1x2xi64>,
    channel_handle = #stablehlo.channel_handle<handle = 2, type = 0>} : (tensor<1xui32>) -> tensor<1xui32>
  return %x, %all, %replicas, %moved : tensor<1xui32>, tensor<4xui32>, tensor<2xui32>, tensor<1xui32>
}"""


def test_replicas_and_partitions_are_counted_as_stablehlo_says(devices):
    options = get_compile_options(2, 2, np.array(devices[:4]).reshape(2, 2))
    executable = devices[0].client.compile_and_load(GRID, devices[:4], options)
    results = executable.execute_sharded([]).disassemble_into_single_device_arrays()
    assert [[np.asarray(shard).tolist() for shard in result] for result in results] == [
        [[0], [1], [10], [11]],
        [[10, 0, 11, 1]] * 4,
        [[0, 10], [1, 11]] * 2,
        [[1], [0], [11], [0]],
    ]
