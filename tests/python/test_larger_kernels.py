"""Rules that make fewer kernels or less memory of one program: row kernels, blocks of rows and tiled transposes."""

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
