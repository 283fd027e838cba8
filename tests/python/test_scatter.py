import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from support import assert_matches_cpu, run_on, run_text

pytestmark = pytest.mark.usefixtures("family")


def integers(low, high, shape, dtype=np.int32):
    return np.random.default_rng([high, *np.atleast_1d(shape)]).integers(low, high, shape).astype(dtype)


@pytest.mark.parametrize("rows", [1, 9, 200, 1500])  # A GPU walks, sorts, and also joins chunks.
@pytest.mark.parametrize(("method", "dtype"), [("add", np.int32), ("add", np.float32), ("set", np.int32)])
def test_repeated_and_dropped_rows(rows, method, dtype):
    def update(x, indices, updates):
        return getattr(x.at[indices], method)(updates, mode="drop")

    assert_matches_cpu(
        update, integers(0, 9, (20, 3), dtype), integers(-25, 25, rows), integers(-99, 99, (rows, 3), dtype)
    )


def test_floats_are_added_in_order():
    rng = np.random.default_rng(0)
    indices, updates = integers(0, 10, 200), rng.normal(size=(200, 40)).astype(np.float32)
    assert_matches_cpu(lambda i, u: jnp.zeros((10, 40)).at[i].add(u), indices, updates)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_histogram_with_a_long_run(dtype):
    """The run is longer than the steps that Debian's lavapipe allows a thread."""
    values = np.concatenate([integers(0, 50, 10_000), np.full(70_000, 7, np.int32)])
    counts = run_on(jax.devices()[0], lambda v: jnp.bincount(v, jnp.ones(v.shape, dtype), length=50), values)
    np.testing.assert_array_equal(counts, np.bincount(values))


def test_long_run_with_a_combiner_that_is_not_associative():
    indices = np.repeat(np.int32([0, 2, 3]), [5, 70_000, 11])

    def apply(x, i):
        return x.at[i].apply(lambda v: v * 3 + 1, indices_are_sorted=True)

    assert_matches_cpu(apply, np.arange(4, dtype=np.uint32), indices)


@pytest.mark.parametrize(("rows", "width"), [(20_001, 1), (4096, 5), (1031, 48)])
@pytest.mark.parametrize(("method", "dtype"), [("add", np.float32), ("min", np.float32), ("multiply", np.int32)])
def test_runs_of_every_length(rows, width, method, dtype):
    """Some fill many chunks, some start or end with one, and some are dropped."""
    lengths = np.resize([1, 63, 64, 128, 2, 700, 65, 5000, 3], 99)
    indices = np.random.default_rng(0).permutation(np.repeat(np.arange(99), lengths)[:rows]).astype(np.int32)

    def update(x, indices, updates):
        return getattr(x.at[indices], method)(updates, mode="drop")

    updates = (integers(-99, 99, (rows, width)) | 1).astype(dtype)
    assert_matches_cpu(update, integers(1, 9, (7, width), dtype), indices, updates)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_integers_meet_by_atomics_with_no_sort(dtype, is_sorted):
    def update(x, indices, updates):
        at = x.at[indices]
        return [method(updates, mode="drop", indices_are_sorted=is_sorted) for method in (at.add, at.min, at.max)]

    indices, updates = integers(0, 310, 20_001), integers(-(2**31), 2**31, (20_001, 3)).astype(dtype)
    arguments = updates[:300], np.sort(indices) if is_sorted else indices, updates
    assert_matches_cpu(update, *arguments)
    assert jax.jit(update).lower(*arguments).compile().memory_analysis().temp_size_in_bytes <= 2 * indices.nbytes


@pytest.mark.parametrize("name", ["and", "or", "xor"])
def test_bitwise_combiners(name):
    x, indices, updates = (integers(0, high, count) for high, count in ((2**31, 900), (900, 2000), (2**31, 2000)))
    text = jax.jit(lambda x, i, u: x.at[i].max(u, wrap_negative_indices=False)).lower(x, indices, updates).as_text()
    (got,) = run_text(jax.devices()[0], text.replace("stablehlo.maximum", f"stablehlo.{name}"), x, indices, updates)
    getattr(np, f"bitwise_{name}").at(x, indices, updates)
    np.testing.assert_array_equal(got, x)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, jnp.bfloat16])
@pytest.mark.parametrize("flags", [{}, {"unique_indices": True}, {"indices_are_sorted": True}])
@pytest.mark.parametrize("columns", [slice(None), slice(3, 35)])
def test_windows_that_fill_registers(dtype, flags, columns):
    indices = np.arange(1, 80, 2, dtype=np.int32) if "unique_indices" in flags else np.sort(integers(0, 80, 40))
    x = integers(0, 9, (70, 2, 48), dtype)
    updates = integers(0, 9, (40, *x[0, :, columns].shape), dtype)
    assert_matches_cpu(lambda x, i, u: x.at[i, :, columns].add(u, mode="drop", **flags), x, indices, updates)


def test_a_scatter_into_zeros_that_is_added_takes_no_array():
    def tied(dense, tokens, rows):
        return jnp.zeros_like(dense).at[tokens].add(rows) + dense

    args = -integers(0, 3, (600, 128), np.float32), integers(0, 600, 50), integers(-9, 9, (50, 128), np.float32)
    got, want = (run_on(device, tied, *args) for device in (jax.devices()[0], jax.devices("cpu")[0]))
    np.testing.assert_array_equal(got, want)
    assert not np.signbit(got[got == 0]).any()
    compiled = jax.jit(tied, donate_argnums=0).lower(*args).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < args[0].nbytes / 4


def test_sorted_segments():
    segments = np.sort(integers(-2, 40, 3000))
    assert_matches_cpu(
        lambda x, s: jax.ops.segment_max(x, s, 37, indices_are_sorted=True), integers(-999, 999, 3000), segments
    )


@pytest.mark.parametrize("scatter", [lax.scatter, lax.scatter_add])
@pytest.mark.parametrize("count", [3, 60])
def test_windows_that_partly_overlap_or_stick_out(scatter, count):
    numbers = lax.ScatterDimensionNumbers((0, 2, 3), (), (2, 0))
    x, starts, updates = integers(0, 9, (7, 4, 9)), integers(-1, 8, (count, 2)), integers(0, 99, (2, count, 3, 4))
    assert_matches_cpu(lambda *args: scatter(*args, numbers, mode="drop"), x, starts, updates)


@pytest.mark.parametrize("rows", [1, 30])
def test_batching_dimensions(rows):
    update = jax.vmap(lambda x, i, u: x.at[i].add(u, mode="drop"), in_axes=(1, 1, 0))
    assert_matches_cpu(update, integers(0, 9, (6, 11, 2)), integers(0, 8, (rows, 11)), integers(0, 99, (11, rows, 2)))


@pytest.mark.parametrize(
    ("dtype", "outside"), [(np.int8, -128), (np.uint8, 255), (np.uint32, 2**32 - 1), (np.int64, 2**32 + 1)]
)
def test_index_types(dtype, outside):
    numbers = lax.ScatterDimensionNumbers((), (0,), (0,))

    def add_ones(indices):
        return lax.scatter_add(jnp.zeros(200, np.int32), indices, jnp.ones(4, np.int32), numbers, mode="drop")

    with jax.enable_x64():
        counts = run_on(jax.devices()[0], add_ones, np.array([[127], [outside], [0], [127]], dtype))
    np.testing.assert_array_equal(counts, np.bincount([127, 0, 127], minlength=200))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, jnp.bfloat16])
def test_narrow_elements(dtype):
    x, updates = integers(0, 2, 101, dtype), integers(0, 3, 90, dtype)
    assert_matches_cpu(lambda x, i, u: x.at[i].max(u), x, integers(0, 101, 90), updates)


def test_indices_and_updates_come_from_the_array_itself():
    assert_matches_cpu(lambda x: x.at[x].add(x[::-1]), integers(0, 50, 50))


def test_gradient_of_a_lookup():
    gradient = jax.grad(lambda table, tokens: (table[tokens] ** 2).sum())
    assert_matches_cpu(gradient, integers(-9, 9, (30, 17), np.float32), integers(0, 30, (4, 25)))


def test_an_index_type_need_not_hold_the_arrays_length():
    """XLA:CPU drops this update."""
    numbers = lax.ScatterDimensionNumbers((0,), (), (0,))
    got = jax.jit(lambda x, i: lax.scatter_add(x, i, np.int32([7]), numbers))(np.zeros(129, np.int32), np.int8([3]))
    np.testing.assert_array_equal(got, 7 * (np.arange(129) == 3))
