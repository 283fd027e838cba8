"""Sharded jit: the values against JAX's CPU backend, and that the work and the memory are really divided."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import sharded_training
from support import assert_trees_match, run_on


def mesh_of(devices, *shape, kind=AxisType.Auto):
    grid = np.array(devices[: np.prod(shape)]).reshape(shape)
    return Mesh(grid, tuple("xyz"[: len(shape)]), axis_types=(kind,) * len(shape))


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def placed(mesh, arrays, specs):
    return [jax.device_put(array, NamedSharding(mesh, spec)) for array, spec in zip(arrays, specs, strict=True)]


def collectives_in(compiled):
    return sorted(re.findall(r'collective = \\?"(\w+)', compiled.as_text()))


def convolve(image, kernel):
    return lax.conv_general_dilated(image, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def scan_rows(rows, weights):
    return lax.scan(lambda state, row: (jnp.clip(state @ weights + row, -3, 3),) * 2, rows[0], rows)


X, W = integers(8, 12), integers(12, 4)
IMAGE, KERNEL = integers(4, 5, 5, 2), integers(3, 3, 2, 4)
ROWS = np.array([7, 0, -1, 3, 3, 9, 5, 2])

# The function, its arguments and their specs on four devices; then its first result's spec, and the collectives.
DIVIDED = {
    "elementwise": (lambda x: jnp.where(x > 0, x * x, jnp.arange(12)), [X], [P(None, "x")], P(None, "x"), []),
    "iota": (lambda x: x + jnp.arange(8)[:, None], [X], [P("x")], P("x"), []),
    "transpose": (jnp.transpose, [X], [P("x")], P(None, "x"), []),
    "split": (lambda x: x.reshape(8, 4, 3), [X], [P(None, "x")], P(None, "x"), []),
    "merge": (jnp.ravel, [X], [P("x")], P("x"), []),
    "movers": (lambda x: jnp.pad(jnp.tile(x[:, ::-2], 2), ((0, 0), (1, 2))), [X], [P("x")], P("x"), []),
    "update": (lambda x: lax.dynamic_update_slice(x, x[:, :2], (0, x.ndim)), [X], [P("x")], P("x"), []),
    "kept sum": (lambda x: x.sum(1), [X], [P("x")], P("x"), []),
    "sum": (lambda x: x.sum(0), [X], [P("x")], P(), ["all_reduce"]),
    "max": (lambda x: x.max(0), [X], [P("x")], P(), ["all_reduce"]),
    "argmax": (lambda x: x.argmax(0), [X], [P("x")], P(), ["all_gather"] * 2),
    "rows of a dot": (jnp.dot, [X, W], [P("x"), P()], P("x"), []),
    "columns of a dot": (jnp.dot, [X, W], [P(), P(None, "x")], P(None, "x"), []),
    "depth of a dot": (jnp.dot, [X, W], [P(None, "x"), P("x")], P(), ["all_reduce"]),
    "convolution": (convolve, [IMAGE, KERNEL], [P("x"), P()], P("x"), []),
    "kernel's gradient": (
        jax.grad(lambda kernel, image: jnp.square(convolve(image, kernel)).sum()),
        [KERNEL, IMAGE],
        [P(), P("x")],
        P(),
        ["all_reduce"],
    ),
    "indices of a gather": (lambda x, i: x[i], [X, ROWS], [P(), P("x")], P("x"), []),
    "table of a gather": (lambda x, i: (-0.0 * x)[i], [X, ROWS], [P("x"), P()], P(), ["all_reduce"]),
    "table of a scatter": (lambda x, i: x.at[i].add(1), [X, ROWS], [P("x"), P()], P("x"), []),
    "rows of a scatter": (lambda t, x, i: t.at[i].add(x), [X, X, ROWS], [P(), P("x"), P("x")], P(), ["all_reduce"]),
    "counts": (lambda i: jnp.bincount(i, length=100), [ROWS], [P("x")], P(), ["all_reduce"]),
    "loop": (scan_rows, [integers(3, 8, 4), integers(4, 4)], [P(None, "x"), P()], P("x"), []),
    "conditional": (lambda x, k: lax.switch(k, [jnp.abs, jnp.square], x), [X, np.int32(1)], [P("x"), P()], P("x"), []),
    "batch of a sort": (jnp.sort, [X], [P("x")], P("x"), []),
    "batch of a cumulative sum": (lambda x: x.cumsum(1), [X], [P("x")], P("x"), []),
    "gathered sort": (jnp.sort, [X], [P(None, "x")], P(None, "x"), ["all_gather"]),
}


@pytest.mark.parametrize("name", DIVIDED)
def test_an_operation_is_divided_with_no_more_collectives_than_it_needs(devices, name):
    function, arrays, specs, result_spec, collectives = DIVIDED[name]
    mesh = mesh_of(devices, 4)
    arguments = placed(mesh, arrays, specs)
    compiled = jax.jit(function).lower(*arguments).compile()
    got, want = compiled(*arguments), run_on(jax.devices("cpu")[0], function, *arrays)
    assert_trees_match(got, want)
    first = jax.tree.leaves(got)[0]
    assert np.asarray(first).tobytes() == jax.tree.leaves(want)[0].tobytes()
    assert first.sharding.is_equivalent_to(NamedSharding(mesh, result_spec), first.ndim)
    assert collectives_in(compiled) == collectives


@pytest.mark.parametrize(
    ("before", "after", "collectives"),
    [
        (P(), P("y", "x"), []),
        (P("x"), P(("x", "y")), []),
        (P("x"), P(None, "x"), ["all_to_all"]),
        (P("x", "y"), P("x"), ["all_gather"]),
        (P(("x", "y")), P(("y", "x")), ["collective_permute"]),
    ],
)
def test_resharding_takes_the_fitting_collective(devices, before, after, collectives):
    mesh = mesh_of(devices, 2, 2)
    (x,) = placed(mesh, [X], [before])
    compiled = jax.jit(lambda x: x, out_shardings=NamedSharding(mesh, after)).lower(x).compile()
    for shard in compiled(x).addressable_shards:
        np.testing.assert_array_equal(shard.data, X[shard.index])
    assert collectives_in(compiled) == collectives


def test_a_sum_with_a_start_counts_it_once(devices):
    (x,) = placed(mesh_of(devices, 4), [X], [P("x")])
    np.testing.assert_array_equal(jax.jit(lambda x: lax.reduce(x, 5.0, lax.add, [0]))(x), X.sum(0) + 5)


def test_an_unreduced_product_is_summed_only_when_asked(devices):
    mesh = mesh_of(devices, 4, kind=AxisType.Explicit)
    x, w = placed(mesh, [X, W], [P(None, "x"), P("x")])

    def twice(x, w):
        partial = jnp.dot(x, w, out_sharding=P(unreduced={"x"}))
        return jax.sharding.reshard(partial + partial, P())

    with jax.set_mesh(mesh):
        compiled = jax.jit(twice).lower(x, w).compile()
    np.testing.assert_array_equal(compiled(x, w), 2 * X @ W)
    assert collectives_in(compiled) == ["all_reduce"]


def test_a_partly_manual_body_is_divided_along_the_other_axis(devices):
    mesh = mesh_of(devices, 2, 2)
    body = jax.shard_map(lambda x: lax.psum(2 * x, "x"), mesh=mesh, in_specs=P("x"), out_specs=P(), axis_names={"x"})
    got = jax.jit(body)(*placed(mesh, [X], [P("x", "y")]))
    np.testing.assert_array_equal(got, 2 * (X[:4] + X[4:]))
    assert got.addressable_data(0).shape == (4, 6)


def test_a_callback_runs_once_on_the_whole_array(devices):
    seen = []

    def note(array):
        seen.append(array)
        return array[::-1]

    (x,) = placed(mesh_of(devices, 4), [X], [P("x")])
    np.testing.assert_array_equal(jax.jit(lambda x: x + io_callback(note, x, 2 * x))(x), X + 2 * X[::-1])
    np.testing.assert_array_equal(seen, [2 * X])


def test_a_donated_array_is_updated_in_place(devices):
    (x,) = placed(mesh_of(devices, 4), [X], [P("x")])
    compiled = jax.jit(lambda x: x + 1, donate_argnums=0).lower(x).compile()
    assert compiled.memory_analysis().alias_size_in_bytes == X.nbytes // 4
    np.testing.assert_array_equal(compiled(x), X + 1)
    assert x.is_deleted()


def test_a_sharded_executable_is_stored_and_loaded(devices):
    (x,) = placed(mesh_of(devices, 4), [X], [P("x")])
    stored = serialize(jax.jit(lambda x: x - x.max(0)).lower(x).compile())
    loaded = deserialize_and_load(*stored, backend=devices[0].client, execution_devices=devices[:4])
    np.testing.assert_array_equal(loaded(x), X - X.max(0))


@functools.cache
def training_alone(device):
    return sharded_training.train([device], sharded_training.LAYOUTS["data-parallel"], steps=3)


@pytest.mark.parametrize("layout", sharded_training.LAYOUTS)
def test_a_transformer_trains_on_four_devices(devices, layout):
    alone = training_alone(devices[0])
    run = sharded_training.train(devices[:4], sharded_training.LAYOUTS[layout], steps=3)
    np.testing.assert_allclose(run.losses, alone.losses, rtol=0, atol=1e-4)
    assert run.losses[-1] < run.losses[0] - 0.1
    assert run.flops <= 0.3 * alone.flops
    assert run.temporary_bytes <= 0.5 * alone.temporary_bytes
    if layout != "data-parallel":
        assert run.argument_bytes <= 0.35 * alone.argument_bytes
