"""StableHLO's own slow interpreter, which decides where Pumice and XLA differ."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from programs import Program


def interpreted(program: Program) -> Any:
    """In a process of its own, since it aborts on some valid programs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_interpret, program).result()


def _interpret(program: Program) -> Any:
    """The results leave it in types that NumPy can read from MLIR."""

    jax.config.update("jax_enable_x64", True)

    def run() -> Any:
        return program.run(*map(jnp.asarray, program.inputs()))

    def widened(x: jax.Array) -> jax.Array:
        is_inexact = jnp.issubdtype(x.dtype, jnp.inexact)
        return jnp.stack([jnp.real(x), jnp.imag(x)]).astype(float) if is_inexact else x.astype(int)

    def narrowed(attribute: Any, model: Any) -> Any:
        shape = (2, *model.shape) if jnp.issubdtype(model.dtype, jnp.inexact) else model.shape
        wide = np.broadcast_to(np.array(ir.DenseElementsAttr(attribute)), shape)
        if shape != model.shape:
            wide = wide[0] + 1j * wide[1] if jnp.issubdtype(model.dtype, jnp.complexfloating) else wide[0]
        return np.asarray(wide).astype(model.dtype)

    module: Any = jax.jit(lambda: jax.tree.map(widened, run())).lower().compiler_ir()
    models, structure = jax.tree.flatten(jax.eval_shape(run))
    return jax.tree.unflatten(structure, map(narrowed, stablehlo.eval_module(module, []), models))
