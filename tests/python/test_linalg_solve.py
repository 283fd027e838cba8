"""Cholesky, LU and the solves, judged by their residuals and against LAPACK's conventions."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import linalg

from matrices import LONG, adjoint, allowance, assert_product, assert_small, cases, random, run, run_on_cpu, wide
from support import assert_trees_match, run_text

f32, f64, c64 = np.float32, np.float64, np.complex64


def positive_definite(shape, dtype):
    factor = random((*shape[:-1], 2 * shape[-1]), dtype)
    return factor @ adjoint(factor)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    cases(
        [(1, 1), (2, 3, 5, 5), (1600, 3, 3), (9, 9), (40, 17, 17), (2, 27, 27), (64, 64), (2, 70, 70), (300, 300)],
        [((2, 3, 5, 5), c64), ((2, 27, 27), c64), ((2, 70, 70), f32)],
    ),
)
def test_cholesky(shape, dtype, family):
    a = positive_definite(shape, dtype)
    unread = np.triu(np.full(shape, np.nan, dtype), 1)
    factor = run(lambda x: linalg.cholesky(x, symmetrize_input=False), a + unread)
    assert np.array_equal(factor, np.tril(factor))
    assert_product([factor, adjoint(factor)], a, allowance(a))


@pytest.mark.parametrize("n", [4, pytest.param(150, marks=LONG)])
def test_cholesky_fails_with_nan_for_that_matrix_alone(n):
    a = positive_definite((4, n, n), f32)
    a[0, 0, 0], a[1, -1, -1], a[2, 1, 0] = -1, 0, np.nan
    factor = run(jnp.linalg.cholesky, a)
    assert np.isnan(factor[:3, *np.tril_indices(n)]).all()
    assert_product([factor[3], factor[3].T], a[3], allowance(a))


def triangular_solve_case(order, columns, dtype, left, lower, transpose, conjugate, unit):
    a = (random((2, order, order), dtype) / order + 2 * np.eye(order)).astype(dtype)
    b = random((2, order, columns) if left else (2, columns, order), dtype, seed=1)
    kept = np.tri(order, k=-unit, dtype=bool) if lower else np.tri(order, k=-unit, dtype=bool).T
    options = {
        "left_side": left,
        "lower": lower,
        "transpose_a": transpose,
        "conjugate_a": conjugate,
        "unit_diagonal": unit,
    }
    x = run(lambda a, b: linalg.triangular_solve(a, b, **options), np.where(kept, a, np.nan), b)
    a = np.where(kept, a, unit * np.eye(order))
    a = np.swapaxes(a, -1, -2) if transpose else a
    a = a.conj() if conjugate else a
    assert_product([a, x] if left else [x, a], b, allowance(a))


OPTIONS = list(itertools.product([False, True], repeat=5))


@pytest.mark.parametrize("options", [pytest.param(each, marks=LONG if i % 7 else ()) for i, each in enumerate(OPTIONS)])
def test_triangular_solve_options(options):
    triangular_solve_case(5, 3, c64, *options)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    cases([(1, 1), (9, 5), (23, 13), (64, 1), (70, 75), (3, 500), (300, 9)], [((23, 13), f64), ((70, 75), f32)]),
)
def test_triangular_solve_sizes(shape, dtype, family):
    triangular_solve_case(*shape, dtype, True, False, False, False, False)


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_narrow_floats_pass_through_f32(dtype):
    a, b = positive_definite((4, 4), f32).astype(dtype), random((4, 2), f32).astype(dtype)
    solve = lambda a, b: linalg.triangular_solve(a, b, left_side=True)  # noqa: E731
    assert_trees_match(run(solve, a, b), run(solve, a.astype(f32), b.astype(f32)).astype(dtype))


# These end inside a step of eight pivots, or right after one. The last is too tall for such steps.
STEP_EDGES = [(9, 9), (40, 17, 17), (13, 30), (16, 41), (41, 16), (4000, 20), (20, 4000), (140000, 10)]
LU_SHAPES = [(1, 1), (3, 4, 6), (1600, 3, 3), (64, 64), (2, 90, 70), (70, 200), (300, 300), (40000, 3), (0, 3), (3, 0)]


@pytest.mark.parametrize(
    ("shape", "dtype"),
    cases(
        LU_SHAPES + STEP_EDGES,
        [((3, 4, 6), c64), ((13, 30), c64), ((4000, 20), f32), ((2, 90, 70), f32), ((3, 0), f32)],
    ),
)
def test_lu(shape, dtype, family):
    a = random(shape, dtype)
    factors, pivots, permutation = run(linalg.lu, a)
    m, k = shape[-2], min(shape[-2:])
    lower, upper = np.tril(factors[..., :k], -1) + np.eye(m, k), np.triu(factors[..., :k, :])
    assert_product([lower, upper], np.take_along_axis(a, permutation[..., None], -2), 2 * allowance(a))
    assert abs(lower).max(initial=0) <= (1.42 if a.dtype.kind == "c" else 1)
    assert_trees_match(permutation, run_on_cpu(lambda p: linalg.lu_pivots_to_permutation(p, m), pivots))
    if k < 10:
        assert_trees_match(pivots, run_on_cpu(linalg.lu, a)[1])


@pytest.mark.parametrize("factor", [linalg.cholesky, lambda a: linalg.lu(a)[0], lambda a: linalg.qr(a)[1]])
def test_nan_stays_out_of_neighbouring_matrices(factor):
    """SIMD lanes load past the end of a matrix."""
    a = positive_definite((3, 27, 27), f32)
    clean = run(factor, a)
    a[::2] = np.nan
    np.testing.assert_array_equal(run(factor, a)[1], clean[1])


def test_lu_of_singular_matrices_is_finite():
    a = np.stack([np.zeros((4, 4)), np.ones((4, 4)), np.eye(4, k=1)]).astype(f32)
    assert_trees_match(run(linalg.lu, a), run_on_cpu(linalg.lu, a))


@pytest.mark.parametrize("shape", [(2, 5), pytest.param((40, 3), marks=LONG), pytest.param((70000,), marks=LONG)])
def test_pivots_to_permutation(shape, family):
    size = shape[-1] + 2
    pivots = np.random.default_rng(0).integers(0, size, shape, np.int32)
    permute = lambda p: linalg.lu_pivots_to_permutation(p, size)  # noqa: E731
    assert_trees_match(run(permute, pivots), run_on_cpu(permute, pivots))


@pytest.mark.parametrize(("shape", "dtype"), cases([(1, 1), (2, 9, 3), (70000, 1), (50, 20, 2)], [((2, 9, 3), c64)]))
def test_tridiagonal_solve_exchanges_rows(shape, dtype, family):
    below, diagonal, above = random((3, *shape[:-1]), dtype)
    diagonal[..., 1::3] = 0
    b = random(shape, dtype, seed=1)
    x = wide(run(linalg.tridiagonal_solve, below, diagonal, above, b))
    terms = np.zeros((3, *shape), complex)
    terms[0] = diagonal[..., None] * x
    terms[1, ..., 1:, :] = below[..., 1:, None] * x[..., :-1, :]
    terms[2, ..., :-1, :] = above[..., :-1, None] * x[..., 1:, :]
    assert_small(terms.sum(0) - b, abs(terms).sum(0), dtype, 4)


def test_tridiagonal_solve_perturbs_only_when_asked():
    below, diagonal, above, b = np.float32([0, 1]), np.float32([1, 3]), np.float32([3, 0]), np.float32([[1], [4]])
    assert not np.isfinite(run(linalg.tridiagonal_solve, below, diagonal, above, b)).any()
    x = run(lambda *args: linalg.tridiagonal_solve(*args, perturb_singular=True), below, diagonal, above, b)
    assert np.all((abs(x) > 1e6) & (abs(x) < 1e8))


BUILT_ON_THEM = {
    "solve": lambda a: jnp.linalg.solve(a, a.T[:, :2]),
    "inv": jnp.linalg.inv,
    "det": jnp.linalg.det,
    "slogdet": lambda a: jnp.linalg.slogdet(a)[1],
    "cholesky": lambda a: jnp.linalg.cholesky(a @ a.T),
    "expm": jax.scipy.linalg.expm,
    "lstsq": lambda a: jnp.linalg.lstsq(a[:, :3], a[:, 4])[0],
    "pinv": lambda a: jnp.linalg.pinv(a[:3]),
    "qr": lambda a: jnp.linalg.qr(a)[0],
    "eigvalsh": jnp.linalg.eigvalsh,
    "polar": lambda a: jax.scipy.linalg.polar(a, method="svd")[0],
    "tridiagonal_solve": lambda a: linalg.tridiagonal_solve(a[0], a[1], a[2], a),
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=() if name == "solve" else LONG) for name in BUILT_ON_THEM])
def test_values_and_gradients_match_the_cpu(name):
    both = jax.value_and_grad(lambda a: jnp.sum(BUILT_ON_THEM[name](a) ** 3))
    a = random((5, 5), f64)
    assert_trees_match(run(both, a), run_on_cpu(both, a), rtol=1e-9, atol=1e-9)


def test_stablehlo_of_other_hosts():
    program = """func.func @main(%a: tensor<3x3xf32>, %b: tensor<2x3xf32>) -> (tensor<3x3xf32>, tensor<2x3xf32>) {
      %u = stablehlo.cholesky %a : tensor<3x3xf32>
      %x = "stablehlo.triangular_solve"(%u, %b) {left_side = false, lower = false, unit_diagonal = false,
          transpose_a = #stablehlo<transpose TRANSPOSE>} : (tensor<3x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
      return %u, %x : tensor<3x3xf32>, tensor<2x3xf32>
    }"""
    a, b = positive_definite((3, 3), f32), random((2, 3), f32)
    upper, x = run_text(jax.devices()[0], program, np.triu(a), b)
    assert np.array_equal(upper, np.triu(upper))
    assert_product([upper.T, upper], a, allowance(a))
    assert_product([x, upper.T], b, allowance(a))
