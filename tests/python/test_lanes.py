"""Arrays that are large enough for the kernels on SIMD registers, at sizes that fill the registers and that do not."""

import functools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.lib.stride_tricks import sliding_window_view

from support import assert_matches_cpu, assert_trees_match, run_on

TYPES = [np.float32, np.float32, np.int32, np.float16, jnp.bfloat16, np.int8]
SEEDS = [*range(24), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(24, 300))]


@pytest.fixture(autouse=True)
def cpu_family(monkeypatch):
    monkeypatch.setenv("PUMICE_KERNELS", "cpu")


def whole(shape, dtype, seed=0):
    """Small whole numbers, which every order of summation adds alike."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_product_that_overwrites_its_addend(seed):
    draw = random.Random(seed)
    sizes = {"b": draw.choice([1, 1, 3]), "j": draw.choice([1, 1, 1, 3])}
    sizes |= {
        "m": draw.choice([1, 2, 7, 16, 31, 64, 130]),
        "k": draw.choice([5, 24, 64, 100, 257, 768]),
        "n": draw.choice([8, 13, 24, 48, 100, 256, 515]),
    }
    lhs, rhs, out = (draw.choice(each) for each in (["bmjk", "bjkm", "mjbk"], ["bjkn", "bnjk", "jkn"], ["bmn", "bnm"]))
    dtype = draw.choice(TYPES)
    sums = np.float32 if jnp.issubdtype(dtype, jnp.floating) else np.int32
    a, b, c = (whole([sizes[axis] for axis in axes], dtype, k) for k, axes in enumerate((lhs, rhs, out)))
    before = draw.choice([lambda x: x, lambda x: x, abs, lambda x: x[..., ::-1]])

    def layer(c, a, b):
        return 2 * c + jnp.einsum(f"{lhs},{rhs}->{out}", before(a), before(b), preferred_element_type=sums)

    want = 2 * c.astype(sums) + np.einsum(f"{lhs},{rhs}->{out}", before(a).astype(sums), before(b).astype(sums))
    assert_trees_match(jax.jit(layer, donate_argnums=0)(jnp.array(c, sums), a, b), want)


@pytest.mark.long
def test_a_very_tall_product():
    a, b = whole((1 << 23, 2), np.float32), whole((2, 8), np.float32, 1)
    np.testing.assert_array_equal(jax.jit(jnp.dot)(a, b), a @ b)


@pytest.mark.parametrize(("size", "features", "stride"), [(12, 32, 1), (13, 24, 2), (9, 20, 1)])
def test_a_convolution_and_its_gradients(size, features, stride):
    def convolve(x, w):
        return lax.conv_general_dilated(x, w, (stride,) * 2, "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    def with_gradients(x, w):
        y, pull_back = jax.vjp(convolve, x, w)
        return y, pull_back(y % 3)

    assert_matches_cpu(with_gradients, whole((4, size, size, 16), np.float32), whole((3, 3, 16, features), np.float32))


SHIFTS = {
    "pad": lambda x: jnp.pad(x, ((1, 0), (3, 13)), constant_values=5),
    "far_pad": lambda x: jnp.pad(x, ((0, 0), (21, 11))),
    "cut": lambda x: lax.pad(x, x[0, 0], ((0, 0, 0), (-5, 5, 0))),
    "holes": lambda x: lax.pad(x, x[0, 0], ((0, 0, 0), (0, 1, 1))),
    "roll": lambda x: jnp.roll(x, 3, 1) - jnp.roll(x, (1, -1), (0, 1)),
    "nested": lambda x: jnp.roll(jnp.pad(x, ((0, 0), (2, 6))), 9, 1)[:, ::-1],
    "many": lambda x: jnp.concatenate([x[:, k : k + 12] for k in range(8)], 1),
    "at": lambda x: lax.dynamic_slice(x, (abs(x[0, 0]).astype(int), abs(x[0, 1]).astype(int)), (64, 32)),
    "rows": lambda x: x[abs(x[:, 0]).astype(int)] + x[:, :1],
}


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.int8, np.float64])
def test_shifted_neighbours(dtype):
    with jax.enable_x64():
        assert_matches_cpu(lambda x: {name: shift(x) for name, shift in SHIFTS.items()}, whole((70, 48), dtype))


@pytest.mark.parametrize("length", [32, 39, 64, 200, 1031])
def test_rows_of_any_length(length):
    x = whole((11, length), np.float32)
    assert_matches_cpu(
        lambda x: (x.sum(1), x[:, ::-1].min(1), (x > 2).any(1), x - jnp.roll(x, 1, 1).max(1)[:, None]), x
    )


def last_positive(a, b):
    """Associative, and not commutative."""
    return jnp.where(b > 0, b, a)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_reduction_that_overwrites_its_addend(seed):
    draw = random.Random(seed)
    shape = [draw.choice([1, 3, 8, 10, 24, 33, 64, 201]) for _ in range(draw.randint(0, 3))]
    shape.insert(draw.randint(0, len(shape)), draw.randint(17_000, 300_000) // int(np.prod(shape)) + 2)
    axes = tuple(sorted(draw.sample(range(len(shape)), draw.randint(1, len(shape)))))
    x = whole(shape, draw.choice(TYPES))
    before = draw.choice([lambda x: x, lambda x: x, abs, lambda x: x[..., ::-1]])

    def reductions(c, x):
        x = before(x)
        return c + x.astype(np.int32).sum(axes, np.int32), (x * x).max(axes), x.argmin(axes[0]).astype(np.int32)

    c = whole(np.sum(x, axes).shape, np.int32, 1)
    assert_trees_match(jax.jit(reductions, donate_argnums=0)(jnp.array(c), x), reductions(c, x))


@pytest.mark.parametrize("shape", [(5, 4001), (1003, 77), (20_011, 9)])
def test_columns_keep_their_order_and_use_the_initial_value_once(shape):
    x = np.where(whole(shape, np.int32) > 2, np.arange(shape[0], dtype=np.int32)[:, None], 0)
    got = jax.jit(lambda x: (lax.reduce(x, 0, last_positive, (0,)), lax.reduce(x % 2, 7, lambda a, b: a + b, (0,))))(x)
    assert_trees_match(got, (x.max(0), (x % 2).sum(0, np.int32) + 7))


@pytest.mark.parametrize(("rows", "dtype"), [(96, np.float32), (101, np.float32), (43, jnp.bfloat16)])
def test_a_transposed_left_operand_is_stored_in_panels(rows, dtype):
    a, b = whole((2, 900, rows), dtype), whole((2, 900, 120), dtype, 1)
    assert_matches_cpu(lambda a, b: jnp.einsum("bkm,bkn->bmn", a, b, preferred_element_type=np.float32), a, b)


@pytest.mark.parametrize("layout", ["bkm,bkn", "bmk,bnk", "bmk,bkn"])
@pytest.mark.parametrize(("rows", "columns", "depth"), [(100, 50, 7001), (9, 200, 5120), (130, 77, 6333)])
def test_a_long_sum_is_taken_in_slabs(layout, rows, columns, depth):
    sizes = {"b": 2, "m": rows, "n": columns, "k": depth}
    a, b = (whole([sizes[axis] for axis in axes], np.float32, k) for k, axes in enumerate(layout.split(",")))
    assert_matches_cpu(lambda a, b: jnp.einsum(f"{layout}->bmn", a, b) + 1, a, b)


@pytest.mark.parametrize("count", [1024, 1000, 520])
def test_a_loop_kernel_over_many_registers(count):
    def halve(state):
        return state[0] // 2 + state[0] % 2 * (state[0] > 1), state[1] + state[0].sum() % 7

    def settle(numbers):
        return lax.while_loop(lambda state: (state[0] > 2).any(), halve, (numbers, numbers))

    numbers = np.arange(count, dtype=np.int32) * 97
    assert_matches_cpu(settle, numbers)


ROW_MOVES = {
    "bias": lambda x: x[0] * x[..., :1],
    "roll": lambda x: jnp.roll(x, 1, -1) - jnp.roll(x, (2, -1), (0, -1)),
    "pad": lambda x: jnp.pad(x, ((0, 0), (1, 0), (0, 2)))[:, :-1, 2:],
    "mirror": lambda x: x[:, ::-1, ::-1],
    "rows": lambda x: x[abs(x[:, 0, 0]).astype(int)],
    "flat": lambda x: jnp.broadcast_to(x[0, 0], x.shape).reshape(-1),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_that_fill_no_register_are_overwritten_once(seed):
    draw = random.Random(seed)
    shape = (draw.choice([47, 64]), draw.choice([11, 12, 25]), draw.choice([2, 3, 5, 7, 9, 12, 20, 33, 36, 70, 101]))
    move, dtype = ROW_MOVES[draw.choice(list(ROW_MOVES))], draw.choice(TYPES)
    x = whole(shape, dtype)
    c = whole(move(x).shape, dtype, 1)
    got = jax.jit(lambda c, x: 2 * c + move(x), donate_argnums=0)(jnp.array(c), x)
    assert_trees_match(got, run_on(jax.devices("cpu")[0], lambda c, x: 2 * c + move(x), c, x))


@pytest.mark.parametrize("length", [9, 38, 101])
def test_odd_rows_of_a_slice_are_updated_in_place(length):
    def update(x, row, at):
        return lax.dynamic_update_slice(x, jnp.arange(130)[:, None] * row, (at, at)).at[1:-1, 2:-1].add(row[-1])

    assert_matches_cpu(update, whole((135, length + 4), np.int32), whole(length, np.int32), 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_scatter_applies_its_rows_in_order(seed):
    draw = random.Random(seed)
    rows, keys = draw.choice([8, 9, 15, 64, 1003]), draw.choice([1, 3, 40, 5000])
    window = draw.choice([(), (), (2,), (3,), (7,), (3, 3), (2, 5), (9,), (3, 10), (50,), (100,)])
    dtype, method = draw.choice(TYPES), draw.choice(["add", "set", "max", "apply"])
    indices = np.random.default_rng(seed).integers(0, keys + 1, rows).astype(np.int32)  # The last is dropped.
    updates = np.random.default_rng(seed).standard_normal((rows, *window)) * 20

    def scatter(x, indices, updates):
        return x.at[indices].apply(lambda v: 1 - v) if method == "apply" else getattr(x.at[indices], method)(updates)

    x, updates = whole((keys, *window), dtype), updates.astype(dtype)
    want = x.copy()
    combine = {"add": np.add, "set": lambda _, new: new, "max": np.maximum, "apply": lambda old, _: 1 - old}[method]
    for index, update in zip(indices, updates, strict=True):
        if index < keys:
            want[index] = combine(want[index], update)
    assert_trees_match(jax.jit(scatter)(x, indices, updates), want)


def test_a_narrow_scatter_of_several_launches():
    indices = np.random.default_rng(0).integers(0, 50, (1 << 21) + 3).astype(np.int32)
    np.testing.assert_array_equal(jax.jit(lambda k: jnp.bincount(k, length=50))(indices), np.bincount(indices))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_small_windows_keep_their_order_and_skip_padding(seed):
    draw = random.Random(seed)
    shape = draw.sample([5, 61, 200], 3)
    sizes, strides, dilations = ([draw.choice(each) for _ in shape] for each in ([1, 2, 3], [1, 1, 2], [1, 1, 2]))
    padding = [(draw.randint(0, 3), draw.randint(0, 3)) for _ in shape]

    def pool(x, initial, combine):
        return lax.reduce_window(x, x.dtype.type(initial), combine, sizes, strides, padding, None, dilations)

    def pools(x):
        gradient = jax.grad(lambda x: lax.reduce_window(x, -np.inf, lax.max, sizes, strides, "SAME").sum())(x * 1.0)
        return pool(x, 7, lambda a, b: a + b), pool(x.astype(np.float16), -9, jnp.maximum), gradient

    x = whole(shape, np.int32)
    assert_matches_cpu(pools, x)
    # XLA takes a window's places in an order of its own.
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]
    windows = sliding_window_view(np.pad(x, padding), spans)[tuple(slice(None, None, k) for k in strides + dilations)]
    want = functools.reduce(last_positive, np.moveaxis(windows.reshape(*windows.shape[:3], -1), -1, 0), 0)
    assert_trees_match(jax.jit(lambda x: pool(x, 0, last_positive))(x), want)


@pytest.mark.parametrize(("points", "centres", "length"), [(300, 50, 16), (1001, 7, 5), (77, 9, 31)])
def test_short_rows_keep_their_order(points, centres, length):
    def distances(x, y):
        apart = x[:, None] - y
        return (apart * apart).sum(-1), apart.argmax(-1), lax.reduce(apart, 0, last_positive, (2,))

    assert_matches_cpu(distances, whole((points, length), np.int32), whole((centres, length), np.int32, 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_recurrence_of_products_and_reductions(seed):
    draw = random.Random(seed)
    batch, size = draw.choice([1, 3, 8, 16]), draw.choice([24, 40, 50, 64, 101])
    layout = draw.choice(["bk,kn->bn", "bk,nk->bn"])

    def step(state, x):
        hidden, weights = state
        hidden = (jnp.einsum(layout, jnp.roll(hidden, 1, 1) + x, weights) + hidden) % 7 - 3
        weights = (weights + hidden.T @ x) % 5 - 2
        return (hidden, weights), (weights.max(0), (weights * hidden[0]).argmin(1))

    state = whole((batch, size), np.int32), whole((size, size), np.int32, 1)
    assert_matches_cpu(functools.partial(lax.scan, step), state, whole((9, batch, size), np.int32, 2))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_loop_over_rows_that_fill_no_registers(seed):
    draw = random.Random(seed)
    rows, length = draw.choice([1, 2, 5, 11]), draw.choice([7, 9, 20, 33, 40, 57, 77])
    dtype = draw.choice([np.int32, np.int32, np.int16, np.int8])

    def step(i, state):
        x, y, table = state
        table = lax.dynamic_update_slice(table, (x + y[0])[None], (i % 3, 0, 0))
        table = table.at[i % 2].add(x[:, ::-1])
        return (y * 3 + table[2] + x.max(0) + jnp.roll(x, 1, 1)) % 11, x + table.sum(0, dtype=dtype) % 3, table

    state = tuple(whole(shape, dtype, k) for k, shape in enumerate([(rows, length)] * 2 + [(3, rows, length)]))
    assert_matches_cpu(functools.partial(lax.fori_loop, 0, 7, step), state)
