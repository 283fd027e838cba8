"""dot_general: every kernel is shown to be chosen, and is compared with NumPy in f64 or in exact integers."""

import re
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from pumice import _extension
from support import assert_matches_cpu, run_on

LAYOUTS = ["mk,kn", "mk,nk", "km,kn", "km,nk"]


@dataclass
class Kernel:
    template: str
    sizes: dict[str, int]


@pytest.fixture
def dumped(tmp_path, monkeypatch):
    """Gives a function that lists the matmul kernels compiled so far in the test."""
    monkeypatch.setenv("PUMICE_DUMP", str(tmp_path))

    def kernels():
        found = []
        for file in sorted(tmp_path.rglob("*matmul_*")):
            sizes = {name: int(value) for name, value in re.findall(r"#define (\w+) (\d+)u?\n", file.read_text())}
            found.append(Kernel(re.search(r"matmul_([a-z]+)", file.name)[1], sizes))
        return found

    return kernels


def random(shape, dtype, seed):
    rng = np.random.default_rng(seed)
    if jnp.issubdtype(dtype, jnp.floating):
        return rng.standard_normal(shape).astype(dtype)
    if dtype == np.bool_:
        return rng.random(shape) < 0.15
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def check(spec, dtype=np.float32, result=None, **sizes):
    """Runs an einsum that is one dot_general."""
    result = result or dtype
    names = spec.split("->")[0].split(",")
    a, b = (random([sizes[letter] for letter in name], dtype, seed) for seed, name in enumerate(names))
    got = run_on(
        jax.devices()[0], lambda a, b: jnp.einsum(spec, a, b, preferred_element_type=result, precision="highest"), a, b
    )
    assert got.dtype == result
    if not jnp.issubdtype(result, jnp.floating):
        np.testing.assert_array_equal(got, np.einsum(spec, a.astype(result), b.astype(result)))
        return
    assert_close(got, spec, a, b)


def assert_close(got, spec, a, b):
    """A float sum may be off by a few roundings of its terms' magnitude."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    want, magnitude = np.einsum(spec, a, b, optimize=True), np.einsum(spec, abs(a), abs(b), optimize=True)
    sum_epsilon = np.finfo(np.float64 if got.dtype == np.float64 else np.float32).eps
    allowed = 4 * sum_epsilon * magnitude + float(jnp.finfo(got.dtype).eps) * abs(want)
    assert got.shape == want.shape
    assert np.max(abs(got.astype(np.float64) - want) - allowed, initial=0) == 0


def chosen(dumped):
    (kernel,) = (kernel for kernel in dumped() if kernel.template != "sum")
    return kernel


def is_cuda():
    return jax.devices()[0].platform == "pumice_cuda"


def has_matrices(dtype):
    """Whether the device under test has matrix units for operands of this type."""
    name = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "int8": "i8", "uint8": "ui8"}[np.dtype(dtype).name]
    (executor,) = (each for each in _extension.devices()["executors"] if (each["name"] == "cuda") == is_cuda())
    return any(shape.split()[1] == name for shape in executor["devices"][0]["features"]["matrix_shapes"])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("m, k, n", [(40, 48, 72), (37, 51, 29)])
def test_tiles_in_every_layout(family, dumped, layout, m, k, n):
    check(f"{layout}->mn", m=m, k=k, n=n)
    kernel = chosen(dumped)
    on_lanes = {"simd", "dots"} if layout == "mk,nk" else {"simd"}
    assert kernel.template in ({"tiled"} if family == "gpu" else on_lanes if kernel.sizes["SIMD_LANES"] else {"direct"})


@pytest.mark.parametrize("layout", ["mk,kn", "km,nk"])
@pytest.mark.parametrize("side", [32, 64, 128])
def test_each_size_of_shared_tile(dumped, monkeypatch, layout, side):
    monkeypatch.setenv("PUMICE_KERNELS", "gpu")
    check(f"b{layout.replace(',', ',b')}->bmn", b=1024 * 3 // side, m=side - 4, k=20, n=side - 1)
    assert chosen(dumped).sizes["TILE_SIDE"] == side


def test_tiles_past_one_panel(monkeypatch):
    monkeypatch.setenv("PUMICE_KERNELS", "gpu")
    check("mk,kn->mn", m=1300, k=8, n=260)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("m, k, n", [(64, 160, 32), (35, 45, 22)])
@pytest.mark.parametrize(
    "dtype, result", [(np.float16, np.float32), (jnp.bfloat16, np.float32), (np.int8, np.int32), (np.uint8, np.uint32)]
)
def test_matrix_units(dumped, monkeypatch, layout, m, k, n, dtype, result):
    if not has_matrices(dtype):
        pytest.skip("this device or build has no matrix units for the type")
    monkeypatch.setenv("PUMICE_KERNELS", "gpu")
    check(f"{layout}->mn", dtype, result, m=m, k=k, n=n)
    assert chosen(dumped).template == "cooperative"


@pytest.mark.parametrize("layout", ["mk,kn", "km,nk"])
def test_matrix_units_round_f32_to_the_nearest_tf32(dumped, layout):
    if not has_matrices(np.float32):
        pytest.skip("this device has no tf32")
    a, b = (random((260, 260), np.float32, seed) for seed in range(2))
    got = run_on(jax.devices()[0], lambda a, b: jnp.einsum(f"{layout}->mn", a, b), a, b)
    assert chosen(dumped).template == "cooperative"
    a, b = (((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for x in (a, b))
    assert_close(got, f"{layout}->mn", a, b)


@pytest.mark.parametrize(
    "spec, dtype, result",
    [
        ("bmk,bkn->bmn", np.float32, np.float32),
        ("kbm,nbk->bmn", jnp.bfloat16, np.float32),
        ("bmk,bnk->bmn", jnp.bfloat16, jnp.bfloat16),
        ("bkm,kn->bmn", np.float32, np.float32),
    ],
)
def test_a_large_product_goes_to_the_library(spec, dtype, result):
    """The last has no layout that a library takes until its operand is stored transposed."""
    if not is_cuda():
        pytest.skip("only CUDA has a library")
    sizes = {"b": 2, "m": 1536, "k": 1024, "n": 1376}
    a, b = (random([sizes[x] for x in name], dtype, seed) for seed, name in enumerate(spec[:-5].split(",")))

    def layer(a, b):
        a, used = (a.swapaxes(1, 2), "bmk,kn->bmn") if b.ndim == 2 else (a, spec)
        return -jnp.einsum(used, -a, b, preferred_element_type=result, precision="highest")

    compiled = jax.jit(layer).lower(a, b).compile()
    assert compiled.memory_analysis().temp_size_in_bytes >= 32 << 20  # The library's workspace.
    assert_close(np.asarray(compiled(a, b)), spec, a, b)


@pytest.mark.parametrize("spec", ["mk,kn->mn", "mk,nk->mn", "nk,km->nm", "kn,km->nm"])
@pytest.mark.parametrize("m, k, n", [(1, 256, 200), (3, 131, 77)])
def test_few_rows_or_columns(family, dumped, spec, m, k, n):
    check(spec, m=m, k=k, n=n)
    kernel = chosen(dumped)
    assert kernel.template in ("direct", "simd", "dots")
    assert (kernel.sizes["ROWS"], kernel.sizes["COLUMNS"]) in [(m, n)] + [(n, m)] * (family == "cpu")
    if family == "gpu":
        assert kernel.sizes["TEAM_SIZE"] > 1


@pytest.mark.parametrize(
    "spec, sizes",
    [
        ("bmk,bkn->bmn", {"b": 1000, "m": 3, "k": 2, "n": 3}),
        ("mbk,knb->bmn", {"b": 5, "m": 11, "k": 18, "n": 13}),
        ("amjbck,kbnjad->abmcnd", {"a": 2, "b": 3, "m": 4, "c": 3, "j": 3, "k": 4, "n": 2, "d": 5}),
        ("bk,bk->b", {"b": 70, "k": 33}),
        ("mk,kn->mn", {"m": 33, "k": 1, "n": 20}),
        ("m,n->mn", {"m": 9, "n": 12}),
        ("mk,kn->mn", {"m": 5, "k": 0, "n": 3}),
        ("mk,kn->mn", {"m": 0, "k": 4, "n": 3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "x".join(map(str, value.values())),
)
def test_general_dimensions(family, spec, sizes):
    check(spec, **sizes)


@pytest.mark.parametrize(
    "spec, m, n", [("mk,kn->mn", 1, 1), ("mk,kn->mn", 2, 8), ("mk,nk->mn", 1, 3), ("km,kn->mn", 10, 12)]
)
def test_a_long_sum_is_split(family, dumped, spec, m, n):
    check(spec, m=m, k=140_001, n=n)
    has_a_tile_for_each_core = family == "cpu" and m > 8
    assert has_a_tile_for_each_core or chosen(dumped).sizes["SPLITS"] > 1


def test_a_long_sum_counts_every_term_where_the_result_fills_the_device(family):
    rows, depth = 256, 70_001

    def count(steps):
        return lax.dot(jnp.broadcast_to(steps, (rows, depth)), lax.broadcasted_iota(np.int32, (depth, 1), 0) % 3)

    steps = random([depth], np.int32, 0)
    want = (steps * (np.arange(depth, dtype=np.int32) % 3)).sum(dtype=np.int32)
    np.testing.assert_array_equal(run_on(jax.devices()[0], count, steps), np.full((rows, 1), want))


@pytest.mark.parametrize(
    "dtype, result",
    [
        (np.bool_, np.bool_),
        (np.int8, np.int8),
        (np.int8, np.int32),
        (np.uint8, np.uint32),
        (np.uint16, np.uint16),
        (np.int32, np.int32),
        (np.int64, np.int64),
        (np.uint32, np.uint64),
        (np.int8, np.float32),
        (np.float16, np.float16),
        (jnp.bfloat16, jnp.bfloat16),
        (jnp.bfloat16, np.float32),
        (np.float64, np.float64),
    ],
    ids=lambda dtype: np.dtype(dtype).name,
)
def test_types(family, dtype, result):
    with jax.enable_x64():
        check("mk,kn->mn", dtype, result, m=12, k=40, n=24)


def test_f32_keeps_all_its_bits(family):
    a = random((24, 24), np.float32, 0)
    np.testing.assert_array_equal(
        run_on(jax.devices()[0], lambda a, b: jnp.dot(a, b, precision="highest"), a, np.eye(24, dtype=np.float32)), a
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_an_infinity_stays_in_its_row_and_column(family, dtype):
    """Tiles hang over the edges, and what fills them must not reach the result."""
    a, b = np.ones((13, 19), dtype), np.ones((19, 11), dtype)
    a[0, 0] = a[-1, -1] = b[0, 3] = b[-1, -1] = np.inf
    assert_matches_cpu(jnp.dot, a, b)


@pytest.mark.parametrize("m, k, n", [(1, 48, 40), (21, 32, 36), (2, 40_000, 8)])
def test_prologues_and_epilogues_are_fused(family, tmp_path, monkeypatch, m, k, n):
    def layer(x, weights, bias, skip):
        product = x[::-1, 1:] @ weights.astype(np.int32).T + bias
        return jnp.maximum(product, 0) + skip, product > 0

    monkeypatch.setenv("PUMICE_DUMP", str(tmp_path))
    shapes = [((m, k + 1), np.int32), ((n, k), np.int8), ((n,), np.int32), ((m, n), np.int32)]
    assert_matches_cpu(layer, *(random(shape, dtype, seed) for seed, (shape, dtype) in enumerate(shapes)))
    assert not list(tmp_path.rglob("*loop*"))


def test_a_long_epilogue(family):
    x, weights = random((20, 16), np.float32, 0), random((16, 36), np.float32, 1)
    assert_matches_cpu(lambda x, w: jnp.sin(jax.nn.gelu(jnp.dot(x, w, precision="highest"))), x, weights, atol=1e-5)
