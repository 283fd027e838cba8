"""Eigenvalues, singular values and Schur forms, judged by residuals, orthogonality and LAPACK's values."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import linalg

from matrices import (
    LONG,
    adjoint,
    allowance,
    assert_orthonormal,
    assert_product,
    assert_small,
    cases,
    hard_matrices,
    random,
    run,
    run_on_cpu,
    wide,
)
from support import assert_trees_match

f32, f64, c64, c128 = np.float32, np.float64, np.complex64, np.complex128


def assert_values(got, want, a):
    assert got.dtype == np.finfo(a.dtype).dtype
    assert_small((got - want)[..., None], want[..., None], a.dtype, allowance(a))


def check_eigh(a, lower=True):
    unread = np.triu(np.full(a.shape, np.nan, a.dtype), 1)
    given = a + (unread if lower else adjoint(unread))
    vectors, values = run(functools.partial(linalg.eigh, lower=lower, symmetrize_input=False), given)
    assert np.all(values[..., 1:] >= values[..., :-1])
    assert_values(values, np.linalg.eigvalsh(wide(a)), a)
    assert_product([vectors * values[..., None, :], adjoint(vectors)], a, allowance(a))
    assert_orthonormal(vectors, allowance(a))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    cases(
        [(1, 1), (2, 2), (2, 3, 7, 7), (1600, 3, 3), (64, 64), (2, 67, 67), (300, 300), (2, 0, 0)],
        [((2, 3, 7, 7), c64)],
    ),
)
def test_eigh(shape, dtype, family):
    a = random(shape, dtype)
    check_eigh(a + adjoint(a), lower=family == "gpu")


@pytest.mark.parametrize(("shape", "dtype"), cases([(6,), (41,), (67,), (150,)], [((6,), f32), ((67,), f32)]))
def test_eigh_of_hard_matrices(shape, dtype):
    check_eigh(hard_matrices(*shape, dtype))


def check_svd(a, full, want=None):
    u, values, vh = run(functools.partial(linalg.svd, full_matrices=full), a)
    k = min(a.shape[-2:])
    assert np.all(values[..., 1:] <= values[..., :-1])
    assert not np.signbit(values).any()
    assert_values(values, np.linalg.svd(wide(a), compute_uv=False) if want is None else want, a)
    assert_product([u[..., :k] * values[..., None, :], vh[..., :k, :]], a, allowance(a))
    assert_orthonormal(u, allowance(a))
    assert_orthonormal(adjoint(vh), allowance(a))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    cases(
        [(1, 1), (5, 1), (2, 3, 4, 7), (1600, 3, 3), (64, 64), (100, 9), (2, 66, 80), (260, 260), (2, 200000), (3, 0)],
        [((2, 3, 4, 7), c64)],
    ),
)
def test_svd(shape, dtype, family):
    check_svd(random(shape, dtype), full=family == "gpu" and shape[-1] < 1000)


@pytest.mark.parametrize(("shape", "dtype"), cases([(6,), (41,), (67,), (150,)], [((6,), f32)]))
def test_svd_of_hard_matrices(shape, dtype):
    """LAPACK's SVD can miss the zeros of a matrix of ones by more than the allowance, so its eigenvalues stand in."""
    a = hard_matrices(*shape, dtype)
    check_svd(a, full=False, want=-np.sort(-abs(np.linalg.eigvalsh(wide(a)))))


@LONG
@pytest.mark.parametrize("shape", [(6, 4), (70, 5), (70, 80)])
def test_singular_values_alone(shape):
    a = random(shape, f32)
    assert_values(run(jnp.linalg.svdvals, a), np.linalg.svd(wide(a), compute_uv=False), a)


def test_subsets():
    def both(a, subset):
        return linalg.eigh(a, subset_by_index=subset), linalg.svd(a, full_matrices=False, subset_by_index=subset)

    a = random((6, 6), f32)
    (vectors, values), (u, s, vh) = run(functools.partial(both, subset=None), a)
    want = (vectors[:, 1:3], values[1:3]), (u[:, 1:3], s[1:3], vh[1:3])
    assert_trees_match(run(functools.partial(both, subset=(1, 3)), a), want)


def test_export_with_a_symbolic_batch():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 4, 3"), f32)
    a = random((2, 4, 3), f32)
    values = jax.export.export(jax.jit(jnp.linalg.svdvals))(shape).call(a)
    assert_values(np.asarray(values), np.linalg.svd(wide(a), compute_uv=False), a)


def unsymmetric_matrices(n, dtype):
    """Defective, cyclic, triangular and skew ones, on which QR iterations stall or eigenvectors overflow."""
    a, cycle = random((n, n), dtype), np.roll(np.eye(n), 1, 0)
    jordan = np.eye(n) + np.eye(n, k=1)
    rotations = np.kron(np.eye(n // 2), [[0, 1], [-1, 0]]) + np.eye(n, k=2)
    others = np.stack([jordan, jordan.T, np.eye(n, k=1), cycle, cycle + cycle.T, rotations, np.tril(a), a - a.T])
    return np.concatenate([others.astype(dtype), hard_matrices(n, dtype)])


def check_schur(a):
    form, vectors = run(linalg.schur, a)
    assert_product([vectors, form, adjoint(vectors)], a, 2 * allowance(a))
    assert_orthonormal(vectors, 2 * allowance(a))
    assert not np.tril(form, -1 if a.dtype.kind == "c" else -2).any()
    below, diagonal, above = (np.diagonal(form, offset, -2, -1) for offset in (-1, 0, 1))
    pairs = below != 0
    assert not (pairs[..., 1:] & pairs[..., :-1]).any()
    assert np.array_equal(diagonal[..., 1:][pairs], diagonal[..., :-1][pairs])
    assert np.array_equal(np.sign(below[pairs]), -np.sign(above[pairs]))


def check_eig(a):
    values, left, right = run(linalg.eig, a)
    for matrix, roots, vectors in (a, values, right), (adjoint(a), values.conj(), left):
        residual = wide(matrix) @ vectors - wide(vectors) * roots[..., None, :]
        assert_small(residual, wide(a), a.dtype, 2 * allowance(a))
        np.testing.assert_allclose(
            np.linalg.norm(vectors.astype(np.clongdouble), axis=-2), 1, 4 * np.finfo(a.dtype).eps
        )
        assert np.all(np.where(vectors.imag == 0, abs(vectors), 0).max(-2) > 0.999 * abs(vectors).max(-2))
    if a.dtype.kind != "c":
        columns, first = np.swapaxes(right, -1, -2), values.imag[..., :-1] > 0
        assert not columns[values.imag == 0].imag.any()
        assert np.array_equal(values[..., :-1][first], values[..., 1:][first].conj())
        assert np.array_equal(columns[..., :-1, :][first], columns[..., 1:, :][first].conj())


SQUARES = [(1, 1), (2, 2), (2, 3, 7, 7), (1600, 3, 3), (50, 50), (130, 130)]


@pytest.mark.parametrize(("shape", "dtype"), cases(SQUARES, [((2, 3, 7, 7), c64)]))
def test_schur(shape, dtype, family):
    check_schur(random(shape, dtype))


@pytest.mark.parametrize(("shape", "dtype"), cases([*SQUARES, (260, 260)], []))
def test_eig(shape, dtype, family):
    check_eig(random(shape, dtype))


@pytest.mark.parametrize("check", [check_schur, check_eig])
@pytest.mark.parametrize(("shape", "dtype"), cases([(2,), (6,), (40,)], [((6,), f32)]))
def test_hard_unsymmetric_matrices(shape, dtype, check):
    check(unsymmetric_matrices(*shape, dtype))


@LONG
@pytest.mark.parametrize("dtype", [f64, c128])
def test_eigenvalues_come_in_lapacks_order(dtype):
    a = random((20, 6, 6), dtype)
    assert_trees_match(run(jnp.linalg.eigvals, a), run_on_cpu(jnp.linalg.eigvals, a), atol=1e-12)


@LONG
def test_balancing_keeps_eigenvalues_of_badly_scaled_matrices():
    a, grades = random((6, 6), f32), np.float32(2) ** (20 * np.arange(6, dtype=f32))
    values = run(jnp.linalg.eigvals, a * (grades / grades[:, None]))
    np.testing.assert_allclose(np.sort_complex(values), np.sort_complex(np.linalg.eigvals(a)), atol=1e-5)


@LONG
def test_functions_of_schur_forms():
    a = random((6, 6), f64)
    root = run(jax.scipy.linalg.sqrtm, a)
    assert_product([root, root], a, 4 * allowance(a))
    roots = run(functools.partial(jnp.roots, strip_zeros=False), np.poly([1e-3, 1, 2, 1e3]))
    np.testing.assert_allclose(np.sort_complex(roots), [1e-3, 1, 2, 1e3], 1e-12)


@pytest.mark.parametrize("n", [6, pytest.param(67, marks=LONG)])
@pytest.mark.parametrize(
    "routine", [linalg.eigh, *(pytest.param(f, marks=LONG) for f in (linalg.svd, linalg.schur, linalg.eig))]
)
def test_matrices_that_are_not_finite_give_nan(routine, n):
    a = random((4, n, n), f32)
    a[0, 2, 1], a[1, 3, 3], a[2] = np.nan, np.inf, np.nan
    for result in run(routine, a):
        assert np.isnan(result[:3]).all()
        assert np.isfinite(result[3]).all()


FACTORS = {
    "cholesky": lambda a: (factor := linalg.cholesky(a), factor.T),
    "qr": linalg.qr,
    "eigh": lambda a: ((result := linalg.eigh(a))[0], jnp.diag(result[1]), result[0].T),
    "svd": lambda a: ((result := linalg.svd(a))[0], jnp.diag(result[1]), result[2]),
    "schur": lambda a: ((result := linalg.schur(a))[1], result[0], result[1].T),
}


@LONG
@pytest.mark.parametrize("name", FACTORS)
@pytest.mark.parametrize("n", [32, 300])
def test_errors_are_near_lapacks(name, n):
    """With -s, it prints the figures of docs/linalg.md."""
    a = random((n, n), f32)
    a = a @ a.T + np.eye(n, dtype=f32) if name in ("cholesky", "eigh") else a

    def errors(factors):
        factors, identity = [wide(factor) for factor in factors], np.eye(n)
        residual = np.linalg.norm(functools.reduce(np.matmul, factors) - a) / np.linalg.norm(a)
        skew = np.linalg.norm(factors[0].T @ factors[0] - identity) / np.linalg.norm(identity)
        return np.array([residual] if name == "cholesky" else [residual, skew]) / np.finfo(f32).eps

    ours, lapacks = errors(run(FACTORS[name], a)), errors(run_on_cpu(FACTORS[name], a))
    print(f"\n{name} {n}: {ours.round(1)} against {lapacks.round(1)}")
    assert np.all(ours < 3 * lapacks)
