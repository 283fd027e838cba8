"""Loops that run as one kernel: their results, in both families, and which loops they are."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import pumice
from support import assert_matches_cpu, assert_trees_match


def integers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape, np.int32)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def kernels_in_loops(function, *args):
    """Of the outermost loops."""
    profile = pumice.profile(jax.jit(function), *args)

    def is_in_loop(slot):
        parent = None if slot.parent is None else profile.slots[slot.parent]
        return parent is not None and (parent.category == "while" or is_in_loop(parent))

    return sum(slot.launches for slot in profile.slots if is_in_loop(slot))


def assert_is_one_right_kernel(function, *args, **tolerances):
    assert_matches_cpu(function, *args, **tolerances)
    assert kernels_in_loops(function, *args) == 1


def rotate(x):
    return lax.fori_loop(0, 9, lambda i, x: (jnp.roll(x, 1) * 3 + x[::-1] + i) % 101, x)


def running_rows(rows):
    return lax.scan(lambda total, row: (total + row, total.sum() - row.max()), rows[0], rows, reverse=True)


def swap(x):
    return lax.fori_loop(0, 7, lambda _, pair: (pair[1], pair[0] + pair[1][::-1]), (x, -x))


def collatz(n):
    def step(state):
        n, steps = state
        return jnp.where(n == 1, 1, jnp.where(n & 1 == 0, n >> 1, 3 * n + 1)), steps + (n != 1)

    return lax.while_loop(lambda state: jnp.any(state[0] != 1), step, (abs(n) + 1, jnp.zeros_like(n)))


def prefix_sums(x):
    return lax.fori_loop(-2, len(x) + 2, lambda i, x: x.at[i].add(x[i - 1]), x)


def take_out_largest(x):
    return lax.scan(lambda x, _: (x.at[x.argmax()].set(-9), x.argmax()), x, length=6)


def branches(x):
    def step(i, x):
        inner = [lambda x: x[::-1], lambda x: lax.fori_loop(0, 3, lambda j, x: jnp.roll(x, 1) + j, x), lambda x: x]
        return lax.cond(x.sum() % 2 == 0, lambda x: lax.switch(i % 5 - 1, inner, x), lambda x: x.at[0].add(1), x)

    return lax.fori_loop(0, 11, step, x)


@pytest.mark.parametrize("size", [1, 3, 20, 70])
@pytest.mark.parametrize("loop", [rotate, swap, collatz, prefix_sums, take_out_largest, branches])
def test_vectors(family, loop, size):
    assert_is_one_right_kernel(loop, integers(size))


@pytest.mark.parametrize("shape", [(5, 2), (6, 64), (4, 3, 100)])
def test_scans_stack_their_results(family, shape):
    assert_is_one_right_kernel(running_rows, integers(*shape))


@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (1, 50, 1), (3, 33, 2), (32, 32, 1), (9, 5, 11)])
def test_products(family, m, k, n):
    def loop(a, b):
        return lax.fori_loop(0, 5, lambda _, c: c + jnp.tanh(jnp.matmul(a + c.mean(), b, precision="float32")), a @ b)

    assert_is_one_right_kernel(loop, floats(m, k) / 8, floats(k, n, seed=1) / 8, atol=1e-4 + 2e-3 * (k > 1))


FIXED_WEIGHTS = {
    "matvec": lambda w, h: w @ h[0] + h,
    "transposed": lambda w, h: h @ w.T,
    "both_ways": lambda w, h: h @ w.T + h @ w + w[3],
    "by_itself": lambda w, h: (w @ w.T)[:3] + h,
    "inner_loop": lambda w, h: lax.fori_loop(0, 8, lambda _, h: jnp.einsum("bk,nk->bn", h, w) % 7, h),
    "inner_and_outer": lambda w, h: lax.fori_loop(0, 2, lambda _, h: (h @ w.T) % 7, h @ w.T % 5),
    "changing": lambda w, h: (lambda v: lax.fori_loop(0, 16, lambda _, h: (h @ v.T) % 7, h))(w + h[0] % 2),
}


@pytest.mark.parametrize("name", FIXED_WEIGHTS)
def test_products_with_weights_that_no_round_changes(name):
    def loop(w, h, rounds):
        return lax.fori_loop(0, rounds, lambda _, h: FIXED_WEIGHTS[name](w, h) % 11, h)

    assert_matches_cpu(loop, integers(37, 37), integers(3, 37, seed=1), 5)


@pytest.mark.parametrize("shape", [(1, 16, 64), (3, 24, 40), (2, 33, 21)])
def test_a_scan_adds_up_short_products(family, shape):
    terms, rows, columns = shape

    def loop(xs, ys):
        return lax.scan(lambda total, pair: (total + pair[0].T @ pair[1], None), xs[0].T @ ys[0], (xs, ys))[0]

    assert_matches_cpu(loop, integers(6, terms, rows), integers(6, terms, columns, seed=1))


@pytest.mark.parametrize(
    "dtype", [jnp.bool_, jnp.int8, jnp.uint16, jnp.bfloat16, jnp.complex64, jnp.int64, jnp.float64]
)
def test_types(family, dtype):
    def loop(x):
        return lax.scan(lambda x, _: (x.T + x.max(0) * x[1], x.sum(1, dtype=dtype)), x, length=2)

    with jax.enable_x64(True):
        assert_is_one_right_kernel(loop, (integers(6, 6) > 2).astype(dtype))


def test_a_state_too_large_for_shared_memory_stays_in_its_buffer(family):
    def loop(table):
        return lax.fori_loop(
            1, 400, lambda i, t: lax.dynamic_update_slice(t, t[i - 1, None, 3:40] + i, (i, i % 5)), table
        )

    assert_is_one_right_kernel(loop, integers(400, 50))


@pytest.mark.parametrize("is_counted", [True, False])
def test_a_loop_goes_on_over_many_launches(is_counted):
    rounds = 1_000_003

    def loop(count):
        return lax.fori_loop(0, rounds if is_counted else count, lambda i, pair: (pair[1], pair[0] + i), (0, 0))

    assert_is_one_right_kernel(loop, rounds)


@pytest.mark.parametrize("size", [1, 24])
def test_a_launch_can_stop_in_any_inner_loop(family, size):
    """The loops are long enough for many launches to end in each: in a condition, in a branch, and two deep."""

    def stir(x, rounds):
        return lax.fori_loop(0, rounds, lambda i, x: (jnp.roll(x, 1) * 5 + i) % 1009, x)

    def loop(x, rounds):
        def twice(x):
            return lax.fori_loop(0, 2, lambda _, x: stir(x, rounds) + 1, x)

        def step(state):
            count, x = state
            kept = x[::-1] * 2
            return count + 1, kept + lax.cond(count % 2 == 0, twice, lambda x: stir(-x, rounds // 3), x)

        return lax.while_loop(lambda state: state[0] + (stir(state[1], rounds).min() < 0) < 3, step, (0, x))

    assert_is_one_right_kernel(loop, integers(size), 200_001 if size == 1 else 50_001)


def test_a_condition_may_spend_a_whole_budget(tmp_path, monkeypatch):
    def loop(rounds):
        def goes_on(count):
            return count + (lax.fori_loop(0, rounds, lambda i, h: (h * 5 + i) % 1009, count) < 0) < 3

        return lax.while_loop(goes_on, lambda count: count + 1, 0)

    monkeypatch.setenv("PUMICE_DUMP", str(tmp_path))
    compiled = jax.jit(loop).lower(0).compile()
    (source,) = (file.read_text() for file in tmp_path.rglob("*while*"))
    charge = int(re.search(r"budget -= (\d+)", source)[1])  # The inner loop's comes first.
    exact = -(-(2**22) // charge)
    assert [compiled(rounds) for rounds in (exact - 1, exact, 2 * exact)] == [3, 3, 3]


def between_sorts(step):
    """No loop kernel takes a sort, so what `step` does to the first row is a stretch."""

    def loop(x):
        def round_(i, state):
            x, row, total = state
            row, total = step(i, jnp.sort(x)[0] + row, total)
            return (x * 3 + row[::-1] + total) % 17, row % 13, total % 11

        return lax.fori_loop(0, 6, round_, (x, x[1], 0))

    return loop


STRETCHES = {
    "scalars": lambda i, row, total: (row * (row @ row % 5) + row.max(), total + row.min() * i),
    "moves": lambda i, row, total: (jnp.roll(row - row.sum(), 1) + row[::-1].at[i % 3].add(total), total + 1),
    "types": lambda i, row, total: (row + (row.astype(jnp.int8) * row.any())[::-1].sum(), total ^ (row > 2).sum()),
    "branches": lambda i, row, total: lax.switch(
        row.sum() % 3,
        [lambda r: (r, total), lambda r: (r.at[0].set(i), r.min()), lambda r: (r[::-1] - r.max(), total + 2)],
        row,
    ),
}


@pytest.mark.parametrize("size", [3, 64, 203])
@pytest.mark.parametrize("name", STRETCHES)
def test_the_small_steps_of_a_larger_loop_share_a_kernel(family, name, size):
    loop, x = between_sorts(STRETCHES[name]), integers(4, size)
    assert_matches_cpu(loop, x)
    sorting = kernels_in_loops(lambda x: lax.fori_loop(0, 6, lambda _, x: jnp.sort(x), x), x)
    assert kernels_in_loops(loop, x) <= sorting + 1


def test_a_branch_may_write_where_its_selector_lay(family):
    """The addends use up the loads that are made at the start, so the selector is loaded late."""

    def loop(x, addends, zeros):
        def step(i, total):
            largest = jnp.max(zeros * (i + 1))
            y = jnp.full(2, largest)
            for first in range(0, len(addends), 10):
                y = lax.optimization_barrier(sum(addends[first : first + 10], y))
            y = y.sum()
            z = lax.cond(largest > 0, lambda: x * 4 + y + 1000, lambda: x * 2 + y)
            return total + (z[:, None] * jnp.arange(8)).sum()

        return lax.fori_loop(0, 3, step, 0)

    assert_matches_cpu(loop, integers(2048), [integers(2, seed=k) for k in range(70)], np.zeros(300_000, np.int32))


def test_many_like_updates_in_a_loop_stay_one_launch(family):
    def loop(arrays, keys):
        def step(_, state):
            keys = jnp.sort(state[1]) / 2
            return [each / 2 + jnp.tanh(each) * keys[0] for each in state[0]], keys

        return lax.fori_loop(0, 3, step, (arrays, keys))

    few, many = ([floats(200, seed=k) for k in range(count)] for count in (16, 200))
    assert_matches_cpu(loop, many, floats(7), atol=1e-6)
    assert kernels_in_loops(loop, many, floats(7)) == kernels_in_loops(loop, few, floats(7))


def test_a_long_stretch_is_cut(family):
    def step(i, row, total):
        for k in range(150):
            row = (jnp.roll(row, 1) + row.sum() + k) % 19
        return row, total

    assert_matches_cpu(between_sorts(step), integers(2, 24))


def test_a_profile_counts_the_branches_of_a_stretch(tmp_path):
    def loop(x):
        return lax.fori_loop(0, 10, lambda i, x: lax.cond(i % 3 == 0, jnp.sin, jnp.cos, jnp.sort(x) @ x), x)

    profile = pumice.profile(jax.jit(loop), floats(4, 4))
    named = {slot.name.split(".")[0]: slot for slot in profile.slots}
    profile.save(tmp_path / "profile.json")
    executions = json.loads((tmp_path / "profile.json").read_text())["executions"]
    assert [executions[named[name].index] for name in ("dot_general", "cosine", "sine")] == [10, 6, 4]
    assert named["sine"].charged_to == named["dot_general"].index
    assert named["dot_general"].launches == 1
    assert profile.counters[named["dot_general"].index] > 0


def in_a_scan(function):
    return lambda *stacks: lax.scan(lambda _, matrices: (None, function(*matrices)), None, stacks)[1]


def dominant(*shape):
    return floats(*shape) + 2 * shape[-1] * np.eye(shape[-1], dtype=np.float32)


@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (3, 5, 2), (2, 3, 7), (12, 12)])
def test_a_tiny_lu_is_part_of_its_loop(family, shape):
    matrices = floats(5, *shape)
    matrices[1, ..., 0] = 0
    matrices[2, ..., 0] = 1  # A tie.
    assert_is_one_right_kernel(in_a_scan(lax.linalg.lu), matrices, atol=2e-5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5, 5), (12, 12)])
def test_a_tiny_cholesky_is_part_of_its_loop(family, shape):
    matrices = np.where(np.tri(shape[-1], dtype=bool), dominant(4, *shape), np.nan)
    matrices[1].flat[-1] = -1
    matrices[2].flat[0] = 0
    assert_is_one_right_kernel(in_a_scan(lambda a: lax.linalg.cholesky(a, symmetrize_input=False)), matrices, atol=2e-6)


@pytest.mark.parametrize("options", range(16))
def test_a_tiny_solve_is_part_of_its_loop(options):
    names = ("left_side", "lower", "transpose_a", "unit_diagonal")
    flags = {name: bool(options >> bit & 1) for bit, name in enumerate(names)}
    is_read = np.tri(5, k=-flags["unit_diagonal"], dtype=bool)
    a = np.where(is_read if flags["lower"] else is_read.T, dominant(3, 2, 5, 5) / 8, np.nan)
    b = floats(3, 2, *((5, 3) if flags["left_side"] else (3, 5)))
    assert_is_one_right_kernel(in_a_scan(lambda a, b: lax.linalg.triangular_solve(a, b, **flags)), a, b, atol=2e-6)


def test_large_loops_keep_their_launches():
    assert kernels_in_loops(lambda x: lax.fori_loop(0, 3, lambda _, x: jnp.tanh(x @ x), x), floats(256, 256)) > 1


def test_many_small_steps_do_not_pull_a_large_product_into_their_kernel(family):
    def loop(w, x):
        def step(_, state):
            x, row = state
            for k in range(30):
                row = (jnp.roll(row, 1) + row.sum() + k) % 19
            return (x @ w + row[0]) % 7, row

        return lax.fori_loop(0, 3, step, (x, x[0, :8]))

    arguments = integers(256, 256), integers(24, 256, seed=1)
    assert_matches_cpu(loop, *arguments)
    assert 1 < kernels_in_loops(loop, *arguments) < 10


def test_a_profile_counts_rounds_and_branches_in_each_call(tmp_path):
    def loop(x, rounds):
        return lax.fori_loop(0, rounds, lambda i, x: lax.cond(i % 3 == 0, jnp.sin, jnp.cos, x @ x), x)

    jitted, x = jax.jit(loop), floats(4, 4)
    plain = jitted(x, 10)
    for rounds, branch_counts in (10, [6, 4]), (0, [0, 0]):
        profile = pumice.profile(jitted, x, rounds)
        named = {slot.name.split(".")[0]: slot for slot in profile.slots}
        profile.save(tmp_path / "profile.json")
        executions = json.loads((tmp_path / "profile.json").read_text())["executions"]
        counts = {name: executions[slot.index] for name, slot in named.items()}
        assert (counts["condition"], counts["body"], counts["dot_general"]) == (rounds + 1, rounds, rounds)
        assert [counts["cosine"], counts["sine"]] == branch_counts
        assert named["sine"].charged_to == named["dot_general"].index
        assert (profile.counters[named["dot_general"].index] > 0) == (rounds > 0)
        assert profile.counters[named["while"].index] > 0
    assert_trees_match(jitted(x, 10), plain)
