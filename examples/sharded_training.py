"""Trains a small GPT-2 on one device, and then on four: data-parallel, fully sharded and tensor-parallel.

With fewer than four devices, set PUMICE_VIRTUAL_DEVICES=4.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import gpt2_model as gpt2

CONFIG = gpt2.Config(vocabulary=1024, context=64, width=128, heads=4, layers=2)
BATCH = 8
AXIS = "devices"


class Layout(NamedTuple):
    batch: P
    weight: Callable[[str], P]  # By its name.


def tensor_parallel(name: str) -> P:
    """The first product of each pair is divided by columns and the second by rows, so that one sum ends the pair."""
    if name.endswith(("c_attn.weight", "c_fc.weight")):
        return P(None, AXIS)
    return P(AXIS) if name.endswith(("c_attn.bias", "c_fc.bias", "c_proj.weight", "wte.weight")) else P()


LAYOUTS = {
    "data-parallel": Layout(P(AXIS), lambda _: P()),
    "fully sharded": Layout(P(AXIS), lambda _: P(AXIS)),
    "tensor-parallel": Layout(P(), tensor_parallel),
}


class Run(NamedTuple):
    """The figures are for one step on one device."""

    losses: list[float]
    flops: float
    argument_bytes: int  # The weights and Adam's two moments of each.
    temporary_bytes: int


def step(state: gpt2.Adam, texts: Array) -> tuple[gpt2.Adam, Array]:
    def mean_loss(params: gpt2.Params) -> Array:
        return jax.vmap(lambda text: gpt2.loss(CONFIG, params, text))(texts).mean()

    loss, gradient = jax.value_and_grad(mean_loss)(state.params)
    return state.update(gradient, rate=1e-3), loss


def train(devices: Sequence[Any], layout: Layout, steps: int) -> Run:
    mesh = Mesh(np.array(devices), (AXIS,))
    params = gpt2.random_params(CONFIG)
    weights = {name: NamedSharding(mesh, layout.weight(name)) for name in params}
    shardings: Any = gpt2.Adam(weights, weights, weights, NamedSharding(mesh, P()))  # type: ignore[arg-type]
    zeros = jax.tree.map(np.zeros_like, params)
    state = jax.device_put(gpt2.Adam(params, zeros, zeros, np.float32(0)), shardings)  # type: ignore[arg-type]
    tokens = np.random.default_rng(0).integers(CONFIG.vocabulary, size=(BATCH, CONFIG.context + 1), dtype=np.int32)
    texts = jax.device_put(tokens, NamedSharding(mesh, layout.batch))

    with jax.default_matmul_precision("float32"):
        compiled: Any = jax.jit(step, donate_argnums=0, out_shardings=(shardings, None)).lower(state, texts).compile()
    losses = []
    for _ in range(steps):
        state, loss = compiled(state, texts)
        losses.append(loss.item())
    memory = compiled.memory_analysis()
    return Run(losses, compiled.cost_analysis()["flops"], memory.argument_size_in_bytes, memory.temp_size_in_bytes)


def main() -> None:
    if jax.device_count() < 4:
        sys.exit(__doc__)
    steps = 5
    alone = train(jax.devices()[:1], LAYOUTS["data-parallel"], steps)
    print("one device: losses", *(f"{loss:.5f}" for loss in alone.losses))
    for name, layout in LAYOUTS.items():
        run = train(jax.devices()[:4], layout, steps)
        print(
            f"{name}: losses within {np.abs(np.subtract(run.losses, alone.losses)).max():.1e}; each device has "
            f"{run.flops / alone.flops:.1%} of the flops, {run.argument_bytes / alone.argument_bytes:.1%} of the "
            f"weights and {run.temporary_bytes / alone.temporary_bytes:.1%} of the temporary memory"
        )


if __name__ == "__main__":
    main()
