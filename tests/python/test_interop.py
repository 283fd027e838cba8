"""`jax.device_put` between the platforms `vulkan` and `pumice_cuda`.

Where JAX_PLATFORMS names both, the copies must stay on the card. Elsewhere this file runs itself on the stand-in for
CUDA's driver, which tests/sharing_layer joins to lavapipe.
"""

import contextlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec, make_single_device_sharding

import validation
from pumice import _extension, _jax_private
from support import HAS_BOTH, PLATFORMS, run_tests_on_both

EXPECTED_REFUSAL = os.environ.get("INTEROP_TEST_REFUSAL")  # Set where the copies must be staged, to the reason.
BRIDGE_BYTES = 64 << 20


def random_array(shape, dtype):
    dtype = np.dtype(dtype)
    limit = 2 if dtype == np.bool_ else 16 if dtype == jnp.uint4 else 256
    raw = np.random.default_rng(0).integers(0, limit, int(np.prod(shape)) * dtype.itemsize, np.uint8)
    return raw.view(dtype).reshape(shape)


def assert_holds(array, want, device):
    assert (array.devices(), array.dtype, array.shape) == ({device}, want.dtype, want.shape)
    assert np.asarray(array).tobytes() == want.tobytes()


@contextlib.contextmanager
def moves(size):
    """Asserts that the block, which must wait for its copies, moves this many bytes by the expected way and no more."""
    before = _extension.transfers()
    yield
    after = _extension.transfers()
    moved = [after[key] - before[key] for key in ("bridged_bytes", "downloaded_bytes", "uploaded_bytes")]
    assert moved == ([0, size, size] if EXPECTED_REFUSAL else [size, 0, 0]), after["refusals"]


def ready_on(device, value):
    return jax.block_until_ready(jax.device_put(value, device))


@pytest.fixture(params=[PLATFORMS, PLATFORMS[::-1]], ids="-to-".join)
def ends(request):
    return [jax.devices(platform)[0] for platform in request.param]


class TestCopies:
    __test__ = HAS_BOTH

    def test_the_way_is_explained_and_leaves_no_file_open(self, ends):
        array = ready_on(ends[0], np.arange(5, dtype=np.int32))
        with moves(20):
            copy = ready_on(ends[1], array)
        assert_holds(copy, np.arange(5, dtype=np.int32), ends[1])
        refusals = _extension.transfers()["refusals"]
        assert [EXPECTED_REFUSAL in reason for reason in refusals] == [True] if EXPECTED_REFUSAL else not refusals
        assert not [file for file in Path("/proc/self/fd").iterdir() if "pumice-exported" in os.path.realpath(file)]

    def test_a_callback_uses_the_device_that_waits_for_its_result(self, ends):
        is_copying = threading.Event()

        def host(x):
            assert is_copying.wait(60)
            there = jax.device_put(jax.device_put(np.asarray(x), ends[0]), ends[1])
            return np.asarray(there + 1)

        held = jax.jit(lambda x: jax.pure_callback(host, jax.typeof(x), x))(ready_on(ends[0], np.int32(1)))
        copy = jax.device_put(held, ends[1])
        is_copying.set()
        assert_holds(copy, np.int32(2), ends[1])

    @pytest.mark.parametrize("shape", [(), (0, 3), (1,), (3, 5, 7), (BRIDGE_BYTES + 1_000_003,)], ids=str)
    def test_any_size(self, ends, shape):
        want = random_array(shape, np.uint8)
        array = ready_on(ends[0], want)
        with moves(want.nbytes):
            copy = ready_on(ends[1], array)
        assert_holds(copy, want, ends[1])

    def test_any_type(self, ends):
        narrow = [np.bool_, jnp.uint4, jnp.float8_e4m3fn, jnp.bfloat16, np.float32, np.complex64]
        want = [random_array((3, 11), dtype) for dtype in [*narrow, np.int64, np.float64, np.complex128]]
        with jax.enable_x64():
            arrays = ready_on(ends[0], want)
            with moves(sum(part.nbytes for part in want)):
                copies = ready_on(ends[1], arrays)
        for copy, part in zip(copies, want, strict=True):
            assert_holds(copy, part, ends[1])

    @pytest.mark.parametrize("options", [{}, {"may_alias": False}, {"donate": True}], ids=str)
    def test_any_way_to_name_the_device(self, ends, options):
        want = random_array((4, 6), np.float32)
        named = NamedSharding(Mesh([ends[1]], ("x",)), PartitionSpec("x"))
        for target in (ends[1], make_single_device_sharding(ends[1]), named):
            array = ready_on(ends[0], want)
            with moves(want.nbytes):
                copy = jax.device_put(array, target, **options).block_until_ready()
            assert copy.committed
            assert copy.sharding == (make_single_device_sharding(target) if target is ends[1] else target)
            assert_holds(copy, want, ends[1])

    def test_keys_and_weak_types_stay_what_they_are(self, ends):
        with jax.default_device(jax.devices("cpu")[0]):
            key, weak = ready_on(ends[0], (jax.random.key(7), jnp.asarray(1.5)))
        with moves(12):
            key_copy, weak_copy = ready_on(ends[1], (key, weak))
        assert key_copy.dtype == key.dtype
        assert_holds(jax.random.key_data(key_copy), np.array([0, 7], np.uint32), ends[1])
        assert weak_copy.weak_type
        assert_holds(weak_copy, np.float32(1.5), ends[1])

    def test_copies_keep_their_order_with_kernels_that_overwrite_the_source(self, ends):
        step = jax.jit(lambda x: x * 3 + 1, donate_argnums=0)
        want = random_array((1 << 16,), np.uint32)
        array, copies = jax.device_put(want, ends[0]), []
        for trip in range(12):
            array = step(array)
            copies.append(jax.device_put(array, ends[(trip + 1) % 2]))
            step(array)
            array = jax.device_put(copies[-1], may_alias=False)
        for trip, copy in enumerate(copies):
            want = want * np.uint32(3) + np.uint32(1)
            assert_holds(copy, want, ends[(trip + 1) % 2])

    def test_threads_copy_both_ways_at_once(self, ends):
        def travel(array):
            for trip in range(20):
                array = jax.device_put(array, ends[(trip + 1) % 2])
            return array.block_until_ready()

        want = [np.full(1000 + number, number, np.int32) for number in range(4)]
        arrays = ready_on(ends[0], want)
        with moves(20 * sum(part.nbytes for part in want)), ThreadPoolExecutor(4) as threads:
            copies = list(threads.map(travel, arrays))
        for copy, part in zip(copies, want, strict=True):
            assert_holds(copy, part, ends[0])

    def test_a_deleted_source_is_refused_but_an_earlier_copy_stands(self, ends):
        want = random_array((999,), np.int16)
        array = jax.device_put(want, ends[0])
        copy = jax.device_put(array, ends[1])
        array.delete()
        with pytest.raises((RuntimeError, ValueError), match="deleted"):
            jax.device_put(array, ends[1])
        assert_holds(copy, want, ends[1])

    def test_the_process_may_end_with_copies_in_flight(self):
        script = """if True:
            import jax, numpy as np
            array = np.ones(1 << 20, np.float32)
            for trip in range(200):
                array = jax.device_put(array, jax.devices(("vulkan", "pumice_cuda")[trip % 2])[0])
            """
        run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
        assert run.returncode == 0, run.stderr
        assert not validation.has_report(run.stdout), run.stdout

    def test_no_placeholder_outlives_a_copy(self, ends):
        array = ready_on(ends[0], np.ones(3, np.float32))
        address = array.unsafe_buffer_pointer()
        ready_on(ends[1], array)
        assert_holds(array, np.ones(3, np.float32), ends[0])
        assert array.unsafe_buffer_pointer() == address

    @pytest.mark.parametrize("change", ["copies the placeholder", "has another signature"])
    def test_a_changed_jax_costs_only_a_warning_and_the_trip_through_the_host(self, ends, change, monkeypatch, caplog):
        upload = _jax_private.upload
        changed = (lambda array, device: upload(array.copy(), device)) if "copies" in change else lambda: None
        monkeypatch.setattr(_jax_private, "upload", changed)
        want = random_array((50,), np.int32)
        assert_holds(jax.device_put(jax.device_put(want, ends[0]), ends[1]), want, ends[1])
        assert "version of JAX" in caplog.text


class TestOnTheStandIn:
    __test__ = not HAS_BOTH

    def test_one_card(self):
        run_tests_on_both(__file__, "TestCopies")

    def test_a_refused_import(self):
        run_tests_on_both(
            __file__, "explained", CUDA_STANDIN_REFUSES_IMPORTS="1", INTEROP_TEST_REFUSAL="cuImportExternalMemory"
        )

    def test_two_cards(self):
        run_tests_on_both(
            __file__, "explained or any_type or order", layer=False, INTEROP_TEST_REFUSAL="different cards"
        )
