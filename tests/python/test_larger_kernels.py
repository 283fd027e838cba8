"""Rules that make fewer kernels or less memory of one program: row kernels, blocks of rows, batches and so on."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pumice
from support import assert_matches_cpu, assert_trees_match, run_on


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def launches(function, *args):
    return sum(slot.launches for slot in pumice.profile(jax.jit(function), *args).slots)


def temp_bytes(function, *shapes):
    args = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return jax.jit(function).lower(*args).compile().memory_analysis().temp_size_in_bytes


def layer_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    scale = jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-5)
    return centred * scale * jnp.arange(x.shape[-1]) / x.shape[-1], scale


ROW_FUNCTIONS = {"softmax": jax.nn.softmax, "layer_norm": layer_norm, "logsumexp": partial(jax.nn.logsumexp, axis=-1)}


@pytest.mark.parametrize("shape", [(70, 3), (5, 37), (2, 3, 128), (1, 1000), (3, 4099)])
@pytest.mark.parametrize("name", ROW_FUNCTIONS)
def test_a_function_of_rows_is_one_kernel(family, name, shape):
    assert_matches_cpu(ROW_FUNCTIONS[name], floats(*shape), rtol=2e-5, atol=2e-6)
    assert launches(ROW_FUNCTIONS[name], floats(*shape)) == 1


@pytest.mark.parametrize("length", [36, 1001])
def test_a_row_kernel_can_write_over_its_operand(family, length):
    x = np.random.default_rng(0).integers(100, size=(9, length), dtype=np.int32)
    centre = jax.jit(lambda x: x - x.max(-1, keepdims=True), donate_argnums=0)
    assert centre.lower(x).compile().memory_analysis().temp_size_in_bytes == 0
    assert_trees_match(centre(jnp.array(x)), x - x.max(-1, keepdims=True))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - x.max(1),
        lambda x: x.T - x.max(1, keepdims=True),
        lambda x: x - x.max(1, keepdims=True)[::-1],
        lambda x: (x - x.max(1, keepdims=True)).sum(0),
        lambda x: (lambda y: y[:, ::-1] * y.sum(1, keepdims=True))(x - x.max(1, keepdims=True)),
        lambda x: (lambda top: x + (x @ top)[:, None] - top[:, None])(x.max(1)),
    ],
)
def test_totals_that_leave_their_rows(family, function):
    assert_matches_cpu(function, np.random.default_rng(0).integers(100, size=(40, 40), dtype=np.int32))


def attention(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def attention_gradient(q, k, v):
    return jax.grad(lambda *qkv: jnp.sort(attention(*qkv))[..., 0].sum(), (0, 1, 2))(q, k, v)


def kernel_sums(x, y):
    """No attention, though it has such a matrix."""
    weights = jnp.exp(-jnp.square(x @ y.T))
    return weights.argmax(1), weights.T @ x


@pytest.mark.parametrize("length", [1024, 1201])
@pytest.mark.parametrize("function", [attention, attention_gradient])
def test_attention_in_blocks_of_rows(function, length):
    args = [floats(1, length, 4, 8, seed=seed) for seed in range(3)]
    with jax.default_matmul_precision("float32"):
        assert_matches_cpu(function, *args, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("function", [attention, attention_gradient])
def test_the_memory_of_attention_grows_linearly(function):
    short, long = (temp_bytes(function, *[(1, length, 8, 64)] * 3) for length in (2048, 8192))
    assert long <= 4.1 * short
    assert long < 8 * 8192**2 * 4 / 8


def test_other_wide_products_run_in_blocks_too():
    x, y = floats(3000, 3), floats(1500, 3, seed=1)
    assert temp_bytes(kernel_sums, x.shape, y.shape) < 3000 * 1500 * 4 * 0.6
    with jax.default_matmul_precision("float32"):
        got = run_on(jax.devices()[0], kernel_sums, x, y)
    weights = np.exp(-np.square(x.astype(float) @ y.T))
    np.testing.assert_allclose(weights[np.arange(3000), got[0]], weights.max(1), atol=1e-6)
    np.testing.assert_allclose(got[1], weights.T @ x, atol=1e-3)


def test_a_wide_product_that_is_used_again_and_again_is_computed_once():
    def sinkhorn(x, y):
        kernel, u = jnp.exp(x @ y.T), jnp.ones(len(x))
        for _ in range(5):
            u = 1 / (kernel @ (1 / (u @ kernel)))
        return u

    side = jax.ShapeDtypeStruct((2048, 128), np.float32)
    assert jax.jit(sinkhorn).lower(side, side).compile().cost_analysis()["flops"] < 1.2 * 2 * 2048**2 * 128


@pytest.mark.parametrize("dtype", [np.float32, np.int8, jnp.bfloat16])
@pytest.mark.parametrize(("shape", "order"), [((128, 96), (1, 0)), ((3, 20, 7, 12), (2, 3, 0, 1))])
def test_transposes_in_tiles(shape, order, dtype):
    x = (floats(*shape) * 20).astype(dtype)
    assert_matches_cpu(lambda x, y: jnp.maximum(x.transpose(order), y), x, x.transpose(order)[::-1])


def adam(state, gradients, rate):
    def update(weights, mean, square, gradient):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        return weights - rate * mean / (jnp.sqrt(square) + 1e-8), mean, square

    return [update(*leaves, gradient) for leaves, gradient in zip(state, gradients, strict=True)]


def test_an_optimisers_small_updates_are_one_launch_in_place(family):
    shapes = [(2 + 7 * k,) if k % 3 else (k + 2, 5) for k in range(100)]
    state = [tuple(abs(floats(*shape, seed=seed)) for seed in range(3)) for shape in shapes]
    args = state, [floats(*shape, seed=3) for shape in shapes], np.float32(0.1)
    assert launches(adam, *args) == 1
    step = jax.jit(adam, donate_argnums=0)
    assert step.lower(*args).compile().memory_analysis().temp_size_in_bytes == 0
    assert_trees_match(step(*jax.device_put(args)), run_on(jax.devices("cpu")[0], adam, *args), rtol=1e-6, atol=1e-6)


def test_updates_of_one_launch_do_not_overwrite_what_another_reads(family):
    def mix(arrays):
        flipped = [x + y[::-1] for x, y in zip(arrays, arrays[1:] + arrays[:1], strict=True)]
        return flipped, [x * y for x, y in zip(arrays, flipped[2:] + flipped[:2], strict=True)]

    arrays = [np.arange(k, k + 500, dtype=np.int32) for k in range(8)]
    assert_trees_match(jax.jit(mix, donate_argnums=0)(jax.device_put(arrays)), mix(arrays))


@pytest.mark.parametrize("steps", [4, 7])
def test_a_stencil_takes_its_rounds_in_pairs_with_no_copy(family, steps):
    def smooth(grid):
        def step(u, weight):
            u = jnp.roll(u, 1, 0) - jnp.pad(u, ((0, 0), (0, 1)))[:, 1:] * weight
            return u, u[0, 0]

        return jax.lax.scan(step, grid, jnp.arange(steps))

    grid = np.random.default_rng(0).integers(100, size=(300, 256), dtype=np.int32)
    assert_matches_cpu(smooth, grid)
    profile = pumice.profile(jax.jit(smooth), grid)
    assert sum(s.launches for s in profile.slots if s.category == "computation") <= 1


def test_a_stencil_that_sets_its_interior_stores_one_array(family):
    def relax(u):
        return u.at[1:-1, 1:-1].set(0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]))

    grid = floats(301, 203)
    in_place = jax.jit(relax, donate_argnums=0)
    assert in_place.lower(grid).compile().memory_analysis().temp_size_in_bytes <= grid.nbytes
    assert_trees_match(in_place(jnp.array(grid)), run_on(jax.devices("cpu")[0], relax, grid), atol=1e-6)


def test_the_gradient_of_a_pair_energy_stores_one_number_for_each_pair_on_a_gpu(monkeypatch):
    def energy(places):
        apart = places[:, None] - places
        squares = jnp.square(apart - 10 * jnp.round(apart / 10)).sum(-1) + 0.5
        return (squares**-6 - squares**-3).sum()

    monkeypatch.setenv("PUMICE_KERNELS", "gpu")
    assert temp_bytes(jax.grad(energy), (600, 3)) < 1.1 * 4 * 600**2
    assert_matches_cpu(jax.grad(energy), 4 * floats(600, 3), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("term", [lambda y, w: y, lambda y, w: y + w[0], lambda y, w: y * w[0, 0] / 4])
def test_a_long_sum_of_products_grows_in_their_epilogues(family, term):
    def total(x, weights):
        return sum(term(x @ each, each) for each in weights)

    x, weights = floats(48, 48), [floats(48, 48, seed=k) for k in range(60)]
    assert_matches_cpu(total, x, weights, atol=2e-4)
    assert launches(total, x, weights) == len(weights)
    assert jax.jit(total).lower(x, weights).compile().memory_analysis().temp_size_in_bytes <= 6 * x.nbytes


@pytest.mark.parametrize("term", [lambda x: x, lambda x: x * x, jnp.ravel, jnp.transpose])
def test_a_sum_of_very_many_arrays_is_cut_into_kernels_that_compile_soon(family, term):
    def total(arrays):
        return sum([term(each) for each in arrays])

    arrays = [floats(40, 50, seed=k) for k in range(200)]
    assert_matches_cpu(total, arrays, atol=1e-4)
    assert 4 <= launches(total, arrays) <= 8


def test_pairs_of_bodies_take_no_memory_on_a_gpu(monkeypatch):
    def forces(places):
        offsets = places[None] - places[:, None]
        return (offsets * jax.lax.rsqrt(jnp.square(offsets).sum(-1, keepdims=True) + 1)).sum(1)

    monkeypatch.setenv("PUMICE_KERNELS", "gpu")
    assert temp_bytes(forces, (600, 3)) < 600 * 600
    assert_matches_cpu(forces, floats(600, 3), atol=1e-3)
