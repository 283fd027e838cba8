"""Whatever its data, a kernel stays inside its buffers.

Guard zones find a write just outside one, poison shows in a read there, and the stand-in for CUDA checks every access.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from support import assert_trees_match, run_on, run_text

ROWS = 37
TABLE = np.arange(ROWS * 5, dtype=np.float32).reshape(ROWS, 5)
INDEX_TYPES = [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64]
FALSE_PROMISES = {"indices_are_sorted": True, "unique_indices": True, "mode": "promise_in_bounds"}


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64(True):
        yield


def wild(dtype):
    """Among them are those that wrap to a valid index when they are narrowed, or multiplied by a stride."""
    info = np.iinfo(dtype)
    powers = [
        sign * 2**bits + step for bits in (7, 8, 29, 30, 31, 32, 61, 62, 63) for sign in (1, -1) for step in (-1, 1)
    ]
    values = [info.max, 3, info.min, -1, ROWS, 0, ROWS - 1, *powers]
    return np.array([value for value in dict.fromkeys(values) if info.min <= value <= info.max], dtype)


def clamped(indices, last):
    return [min(max(index, 0), last) for index in indices.tolist()]


@pytest.mark.parametrize("dtype", INDEX_TYPES)
def test_slices_and_gathers_are_clamped(dtype, family):
    def read(table, indices):
        def one(index):
            starts = {"start_indices": (index, index), "allow_negative_indices": False}
            part = lax.dynamic_slice(table, slice_sizes=(3, 4), **starts)
            return part, lax.dynamic_update_slice(table, -table[:3, :4], **starts)

        numbers = lax.GatherDimensionNumbers((1, 2), (), (0,))
        return *lax.map(one, indices), lax.gather(table, indices[:, None], numbers, (3, 5), **FALSE_PROMISES)

    indices = wild(dtype)
    corners = list(zip(clamped(indices, ROWS - 3), clamped(indices, 1), strict=True))
    updated = np.stack([TABLE] * len(corners))
    for table, (row, column) in zip(updated, corners, strict=True):
        table[row : row + 3, column : column + 4] = -TABLE[:3, :4]
    parts = np.stack([TABLE[row : row + 3, column : column + 4] for row, column in corners])
    rows = np.stack([TABLE[row : row + 3] for row, _ in corners])
    assert_trees_match(run_on(jax.devices()[0], read, TABLE, indices), (parts, updated, rows))


@pytest.mark.parametrize("dtype", INDEX_TYPES)
def test_scatters_drop_what_is_outside(dtype, family):
    def write(table, indices):
        arguments = table, indices[:, None], jnp.full((len(indices), 5), 2, table.dtype)
        numbers = lax.ScatterDimensionNumbers((1,), (0,), (0,))
        scatters = lax.scatter, lax.scatter_add, lax.scatter_mul
        return [f(*arguments, numbers, **hints) for f in scatters for hints in (FALSE_PROMISES, {"mode": "drop"})]

    indices = wild(dtype)
    is_hit = np.isin(np.arange(ROWS), [index for index in indices.tolist() if 0 <= index < ROWS])[:, None]
    want = [np.where(is_hit, changed, TABLE) for changed in (2, 2, TABLE + 2, TABLE + 2, TABLE * 2, TABLE * 2)]
    assert_trees_match(run_on(jax.devices()[0], write, TABLE, indices), want)


def test_a_case_outside_takes_the_last_branch():
    program = """func.func @main(%index: tensor<i32>, %a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
      %0 = "stablehlo.case"(%index) ({ stablehlo.return %a : tensor<f32> }, {
        %1 = stablehlo.sine %b : tensor<f32>
        stablehlo.return %1 : tensor<f32> }) : (tensor<i32>) -> tensor<f32>
      return %0 : tensor<f32> }"""
    for index in wild(np.int32):
        assert run_text(jax.devices()[0], program, index, np.float32(7), np.float32(0)) == [7 * (index == 0)]


def test_wild_pivots_only_move_rows(family):
    pivots = wild(np.int32)
    order = run_on(jax.devices()[0], lambda p: lax.linalg.lu_pivots_to_permutation(p, ROWS), pivots)
    assert set(order.tolist()) <= set(range(ROWS))


@pytest.mark.parametrize("count", [7, 300, 5000])
@pytest.mark.parametrize("verdict", ["LT", "NE", "EQ", "GE"])
def test_a_comparator_that_is_no_order_only_moves_elements(verdict, count, family):
    keys = np.random.default_rng(count).choice(np.array([np.nan, 1, 2, 3], np.float32), count)
    floats, integers = f"tensor<{count}xf32>", f"tensor<{count}xi32>"
    program = f"""func.func @main(%keys: {floats}, %places: {integers}) -> ({floats}, {integers}) {{
      %0:2 = "stablehlo.sort"(%keys, %places) ({{
      ^bb0(%a: tensor<f32>, %b: tensor<f32>, %i: tensor<i32>, %j: tensor<i32>):
        %1 = stablehlo.compare {verdict}, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %1 : tensor<i1>
      }}) {{dimension = 0 : i64, is_stable = true}} : ({floats}, {integers}) -> ({floats}, {integers})
      return %0#0, %0#1 : {floats}, {integers} }}"""
    moved, places = run_text(jax.devices()[0], program, keys, np.arange(count, dtype=np.int32))
    assert 0 <= places.min() <= places.max() < count
    np.testing.assert_array_equal(moved, keys[places])


@pytest.mark.parametrize("filling", [np.nan, np.inf, 0])
def test_indices_that_kernels_find_for_themselves_are_inside(filling, family):
    def search(x):
        pooled = jax.grad(lambda x: lax.reduce_window(x, -np.inf, lax.max, (3, 3), (2, 2), "SAME").sum())(x)
        pivoted = lax.linalg.qr(x, pivoting=True)[2]
        return [*lax.linalg.lu(x)[1:], pivoted, lax.top_k(x, 5)[1], x.argmax(0)], [pooled, jnp.linalg.eigvalsh(x)]

    indices, _ = run_on(jax.devices()[0], search, np.full((ROWS, ROWS), filling, np.float32))
    assert all(0 <= found.min() <= found.max() < ROWS for found in indices)
