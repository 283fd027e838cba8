"""QR and the other reductions by Householder reflectors, whose packed forms must be LAPACK's."""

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


def check_qr(a, full=False):
    q, r = run(functools.partial(linalg.qr, full_matrices=full), a)
    assert np.array_equal(r, np.triu(r))
    assert_product([q, r], a, allowance(a))
    assert_orthonormal(q, allowance(a))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    cases(
        [
            (1, 1),
            (2, 3, 7, 4),
            (3, 8),
            (1600, 3, 3),
            (2, 21, 13),
            (2, 90, 70),
            (70, 150),
            (400, 390),
            (200000, 2),
            (3, 0),
        ],
        [((2, 3, 7, 4), c64), ((2, 21, 13), c64), ((2, 90, 70), f32)],
    ),
)
def test_qr(shape, dtype, family):
    check_qr(random(shape, dtype), full=shape[-2] < 1000)


@pytest.mark.parametrize(("shape", "dtype"), cases([(6,), (80,)], [((6,), f32)]))
def test_qr_of_hard_matrices(shape, dtype):
    check_qr(hard_matrices(*shape, dtype))


PACKED = {
    "raw": lambda a: jnp.linalg.qr(a, mode="raw"),
    "pivoted": lambda a: linalg.qr(a, pivoting=True),
    "hessenberg": linalg.hessenberg,
    "lower": linalg.tridiagonal,
    "upper": functools.partial(linalg.tridiagonal, lower=False),
}


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize(("shape", "dtype"), cases([(1, 1), (2, 2), (2, 6, 6), (40, 4, 4)], [((2, 6, 6), c64)]))
def test_packed_forms_are_lapacks(name, shape, dtype):
    a = random(shape, dtype)
    tolerance = 200 * np.finfo(dtype).eps
    assert_trees_match(run(PACKED[name], a), run_on_cpu(PACKED[name], a), tolerance, tolerance)


@LONG
@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize("dtype", [f64, c128])
@pytest.mark.parametrize("order", [11, 260])
def test_large_packed_forms_are_lapacks(name, dtype, order, family):
    """Each reflector magnifies the rounding of those before it, in LAPACK too."""
    a = random((order, order), dtype)
    a[-1, -1] = a[-1, -1].real  # LAPACK's blocked tridiagonal form copies this element without making it real.
    assert_trees_match(run(PACKED[name], a), run_on_cpu(PACKED[name], a), 1e-8, 1e-8)


@pytest.mark.parametrize(("shape", "dtype"), cases([(6,), (30,)], [((6,), f32)]))
def test_pivoted_qr_reveals_rank(shape, dtype):
    a = hard_matrices(*shape, dtype)
    q, r, order = run(functools.partial(linalg.qr, pivoting=True), a)
    assert_product([q, r], np.take_along_axis(a, order[:, None], -1), allowance(a))
    sizes = abs(np.diagonal(r, axis1=-2, axis2=-1))
    assert np.all(sizes[:, 1:] <= sizes[:, :-1] * (1 + 1e-5))


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("shape", "dtype"), cases([(7, 4), (140, 130)], [((7, 4), c64)]))
def test_ormqr(shape, dtype, left, transpose):
    packed, taus = run_on_cpu(lambda a: jnp.linalg.qr(a, mode="raw"), random(shape, dtype))
    a = random((shape[0], 20) if left else (20, shape[0]), dtype, seed=1)
    multiply = functools.partial(linalg.ormqr, left=left, transpose=transpose)
    want = wide(run_on_cpu(multiply, packed.T, taus, a))
    assert_small(run(multiply, packed.T, taus, a) - want, want, dtype, allowance(packed))


@LONG
def test_polar_by_iteration():
    a = random((9, 5), f32)
    unitary, positive = run(jax.scipy.linalg.polar, a)
    assert_product([unitary, positive], a, allowance(a))
    assert_orthonormal(unitary, allowance(a))
    assert np.array_equal(positive, adjoint(positive))


def test_narrow_floats_are_refused():
    with pytest.raises((jax.errors.JaxRuntimeError, TypeError), match=r"dtype f(loat)?16"):
        run(jnp.linalg.qr, np.eye(3, dtype=np.float16))
