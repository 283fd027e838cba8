"""The corners of JAX's everyday interface that depend on the platform."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax.experimental import pallas, sparse
from jax.experimental.layout import Format, Layout

from support import assert_matches_cpu, assert_trees_match, run_text

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_platform_dependent_takes_its_own_branch_then_the_default_then_the_cpus():
    def taken(*names):
        branches = {name: lambda x, number=number: x + number for number, name in enumerate(names)}
        eager, jitted = (wrap(lambda x: lax.platform_dependent(x, **branches))(0) for wrap in (lambda f: f, jax.jit))
        assert eager == jitted
        return names[eager]

    own = jax.default_backend()
    assert taken("cpu", own, "default") == own
    assert taken("cpu", "default") == "default"
    assert taken("tpu", "cpu", "cuda") == "cpu"
    with pytest.raises(NotImplementedError, match="not found for platform"):
        taken("tpu", "cuda")


def test_arrays_leave_and_enter_by_copy():
    x = jnp.array(X)
    x.copy_to_host_async()
    copies = [np.array(x), np.from_dlpack(x, device="cpu"), pickle.loads(pickle.dumps(x)), copy.deepcopy(x)]
    entered = jnp.from_dlpack(X.copy(), device=x.device)
    assert_trees_match([*copies, entered], [X] * 5)
    assert entered.device == x.device and x.on_device_size_in_bytes() == X.nbytes
    assert any(each is x for each in jax.live_arrays())
    with pytest.raises(jax.errors.JaxRuntimeError, match="cannot be used as a DLPack device"):
        np.from_dlpack(x)


def test_a_polymorphic_export_for_several_platforms():
    def f(x):
        return jnp.cumsum(x, 0).reshape(-1)[1:], jnp.arange(x.shape[0]), jnp.pad(x, 1), lax.top_k(x, 1), x.max(0)

    shape = jax.ShapeDtypeStruct(export.symbolic_shape("2 * b, 3"), "float32")
    exported = export.export(jax.jit(f), platforms=["cpu", jax.default_backend()])(shape)
    assert_matches_cpu(exported.call, X)
    with pytest.raises(ValueError, match="Division had remainder 1"):
        exported.call(X[:1])


@pytest.mark.parametrize("is_x64", [False, True])
def test_an_export_may_hold_what_only_other_platforms_run(is_x64):
    with jax.enable_x64(is_x64):
        exported = export.export(jax.jit(jnp.linalg.svdvals), platforms=["cpu", jax.default_backend()])(X)
        assert_trees_match(exported.call(X), np.linalg.svd(X, compute_uv=False), rtol=1e-5)


def test_a_shape_assertion_passes_or_gives_its_message():
    program = """
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %holds = stablehlo.constant dense<HOLDS> : tensor<i1>
      %size = stablehlo.constant dense<-3> : tensor<i32>
      stablehlo.custom_call @shape_assertion(%holds, %size) {error_message = "b is {0}", has_side_effect = true}
          : (tensor<i1>, tensor<i32>) -> ()
      return %x : tensor<f32>
    }"""
    assert run_text(jax.devices()[0], program.replace("HOLDS", "true"), np.float32(2)) == [2]
    with pytest.raises(jax.errors.JaxRuntimeError, match="b is -3"):
        run_text(jax.devices()[0], program.replace("HOLDS", "false"), np.float32(2))


def test_refs_keys_and_compiler_options():
    ref = jax.new_ref(jnp.array(X))
    jax.jit(lambda ref: ref.__setitem__(0, ref[1] * 2), compiler_options={"xla_embed_ir_in_executable": True})(ref)
    assert_trees_match(ref[...], np.stack([X[1] * 2, X[1]]))
    assert_matches_cpu(lambda keys: jax.random.bits(keys[1], (3,)), jax.random.split(jax.random.key(0)))


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_sink_keeps_unused_work_in_a_loop(is_kept):
    def step(_, x):
        jax.lax.dce_sink(jnp.sin(x), prevent_mlir_dce=is_kept)
        return x * 2

    x = np.float32([1, 2])
    compiled = jax.jit(lambda x: jax.lax.fori_loop(0, 20, step, x)).lower(x).compile()
    assert ("stablehlo.sine" in compiled.as_text()) == is_kept
    np.testing.assert_array_equal(compiled(x), x * 2**20)


def test_debug_nans_names_the_operation():
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match="div"):
        jax.jit(lambda x: (x + 1) * (x / x))(jnp.array(X))


def test_layouts_are_row_major():
    sharding = jax.sharding.make_single_device_sharding(jax.devices()[0])
    for layout in (Layout((0, 1)), Layout.AUTO):
        compiled = jax.jit(jnp.negative, out_shardings=Format(layout, sharding)).lower(X).compile()
        assert compiled(X).format.layout.major_to_minor == (0, 1)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"layout \{0,1\} .* row-major"):
        jax.device_put(jnp.array(X), Format(Layout((1, 0)), sharding))


def test_sparse_arrays():
    def f(x):
        coo, csr = sparse.BCOO.fromdense(x, nse=5), sparse.BCSR.fromdense(x, nse=5)
        return coo @ x.T, csr @ x.T, (coo @ coo.T).todense()

    assert_matches_cpu(f, X)


def test_pallas_interpreted():
    def kernel(row, result):
        result[...] = row[...] * 2 + pallas.program_id(0)

    rows = pallas.BlockSpec((1, 3), lambda i: (i, 0))
    shape = jax.ShapeDtypeStruct(X.shape, X.dtype)
    call = pallas.pallas_call(kernel, shape, grid=(2,), in_specs=[rows], out_specs=rows, interpret=True)
    assert_trees_match(call(X), X * 2 + np.float32([[0], [1]]))


def test_collectives_and_callbacks_on_a_mesh_of_one_device():
    def f(x):
        return (
            lax.psum(x, "i") + lax.pmax(x, "i") + lax.axis_index("i"),
            lax.all_gather(x, "i")[0],
            lax.psum_scatter(x, "i", tiled=True),
            lax.all_to_all(x[None], "i", 0, 0)[0],
            lax.ppermute(x, "i", [(0, 0)]),
            lax.pbroadcast(x, "i", 0),
            jax.pure_callback(np.negative, jax.ShapeDtypeStruct(x.shape, x.dtype), x),
        )

    y = X[None]
    assert_trees_match(jax.pmap(f, "i", devices=jax.devices()[:1])(y), (2 * y, y, y, y, y, y, -y))


def test_a_collective_that_names_a_missing_device_is_refused():
    program = """
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %0 = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>}
          : (tensor<f32>) -> tensor<f32>
      return %0 : tensor<f32>
    }"""
    with pytest.raises(
        jax.errors.JaxRuntimeError, match=r"collective_permute.*device 1, but the program is compiled for 1"
    ):
        run_text(jax.devices()[0], program, np.float32(2))
