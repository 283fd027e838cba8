"""StableHLO's own test programs: those that XLA:CPU passes pass too, or miss by rounding alone."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from support import import_shared

corpus = import_shared("corpus/run.py")

REQUIRED_SHARE = 0.995
ROUNDING_EPSILONS = 4
CASE_SECONDS = 120


def failures_of(cases):
    platform = os.environ["JAX_PLATFORMS"].split(",")[0]
    workers = os.cpu_count()
    with ThreadPoolExecutor(workers) as pool:
        shares = pool.map(lambda first: list(corpus.run(platform, cases[first::workers], CASE_SECONDS)), range(workers))
        return [(case, failure) for share in shares for case, failure in share if failure]


def to_rounding(check):
    """The corpus counts in each element's own ulps, which a sum in another order misses where its terms cancel."""
    if not jnp.issubdtype(check.expected.dtype, jnp.inexact):
        return check
    sizes = np.abs(check.expected.astype(np.complex128))
    step = float(jnp.finfo(check.expected.dtype).eps) * sizes[np.isfinite(sizes)].max(initial=0)
    return replace(check, compare="absolute", tolerance=ROUNDING_EPSILONS * step)


def to_rounding_only(case):
    return replace(case, outputs=[to_rounding(check) for check in case.outputs])


def test_all(family):
    cases = corpus.load(Path(corpus.__file__).with_name("cases.zip"))[1]
    failures = failures_of(cases)
    # Where XLA:CPU fails a case too, its expected values are in doubt.
    counted = sum(not case.xla_cpu_failure for case in cases)
    missed = [case for case, _ in failures if not case.xla_cpu_failure]
    print(*(f"{case.name}{' (XLA:CPU too)' * bool(case.xla_cpu_failure)}: {why}" for case, why in failures), sep="\n")
    print(f"{counted - len(missed)} of the {counted} that XLA:CPU passes; {len(cases) - len(failures)} of {len(cases)}")

    assert not [case.name for case, why in failures if why.startswith(("worker died", "no answer"))]
    assert 1 - len(missed) / counted >= REQUIRED_SHARE
    again = failures_of([to_rounding_only(case) for case in missed])
    assert not [f"{case.name}: {why}" for case, why in again]
