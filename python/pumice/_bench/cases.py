"""The benchmark's workloads. They are plain JAX, and their data comes from a seeded generator on the host."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.ode import odeint

from pumice._arrays import TensorType
from pumice._bench import gpt2_model as gpt2
from pumice._bench import models

# The tolerances of matmuls. At the default precision a card may cut f32 factors to tf32, which has f16's ten bits.
MATMUL_TYPES = {"f32": (jnp.float32, 3e-3), "f16": (jnp.float16, 3e-3), "bf16": (jnp.bfloat16, 1e-2)}
# Each matmul's batch dimensions, then m, k and n.
MATMUL_SHAPES: dict[str, Callable[[int], tuple[int, ...]]] = {
    "matmul": lambda side: (side, side, side),
    "skinny": lambda side: (16, 2 * side, 2 * side),
    "batched": lambda side: (64, side // 4, side // 4, side // 4),
}


@dataclass(frozen=True)
class Scale:
    side: int  # Of the matmuls. The other arrays grow with it.
    model: gpt2.Config


SCALES = {"tiny": Scale(32, gpt2.TINY), "default": Scale(1024, gpt2.SMALL), "large": Scale(4096, gpt2.SMALL)}


@dataclass(frozen=True)
class Workload:
    label: str
    function: Callable[..., Any] | bytes  # Or a StableHLO program.
    args: tuple[Any, ...]
    tolerance: float = 1e-5  # For each float result, as a share of its largest magnitude.
    flops: int | None = None
    has_state: bool = False  # The first argument is donated, and the first result takes its place in the next call.
    eager: bool = False


@dataclass(frozen=True)
class UserProgram:
    name: str
    code: bytes
    parameters: list[TensorType]
    inputs: list[Any] | None

    def workload(self) -> Workload:
        args = self.inputs or [random_argument(tensor, seed) for seed, tensor in enumerate(self.parameters)]
        # What it computes is unknown, so it gets the room that a few matmuls of the coarsest type need.
        return Workload("StableHLO", self.code, tuple(args), tolerance=2e-2)


def normal(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def integers(limit: int, count: int) -> Any:
    return np.random.default_rng(0).integers(limit, size=count, dtype=np.int32)


def random_argument(tensor: TensorType, seed: int) -> Any:
    """Integers are 0 or 1, which every type holds and which keeps loops short."""
    is_inexact = jnp.issubdtype(tensor.dtype, jnp.inexact)
    values = (
        normal(*tensor.shape, seed=seed) if is_inexact else np.random.default_rng(seed).integers(2, size=tensor.shape)
    )
    return np.asarray(values).astype(tensor.dtype)


def matmul(shape: str, type_name: str, scale: Scale) -> Workload:
    dtype, tolerance = MATMUL_TYPES[type_name]
    *batch, m, k, n = sizes = MATMUL_SHAPES[shape](scale.side)
    factors = (normal(*batch, m, k).astype(dtype), normal(*batch, k, n, seed=1).astype(dtype))
    return Workload("x".join(map(str, sizes)), jnp.matmul, factors, tolerance, flops=2 * math.prod(sizes))


def elementwise(scale: Scale) -> Workload:
    def chain(x: Array, y: Array) -> Array:
        return jnp.tanh(x * y + 0.5) * jnp.exp(-jnp.abs(y)) + jnp.maximum(x, 0)

    count = min(16 * scale.side**2, 2**26)
    return Workload(f"{count} floats", chain, (normal(count), normal(count, seed=1)))


def softmax(scale: Scale) -> Workload:
    rows, columns = 4 * scale.side, scale.side
    return Workload(f"{rows}x{columns}", jax.nn.softmax, (normal(rows, columns),))


def layer_norm(scale: Scale) -> Workload:
    rows, columns = 4 * scale.side, scale.side
    params = {"norm.weight": normal(columns, seed=1), "norm.bias": normal(columns, seed=2)}
    return Workload(f"{rows}x{columns}", lambda p, x: gpt2.layer_norm(p, "norm", x), (params, normal(rows, columns)))


def attention(type_name: str, scale: Scale) -> Workload:
    dtype, tolerance = MATMUL_TYPES[type_name]
    length, heads, width = scale.side, 8, 64
    args = tuple(normal(1, length, heads, width, seed=seed).astype(dtype) for seed in range(3))
    causal = partial(jax.nn.dot_product_attention, is_causal=True)
    # Two matmuls in a row.
    return Workload(f"{heads} heads of {length}x{width}", causal, args, 2 * tolerance, 4 * heads * length**2 * width)


def sort(scale: Scale) -> Workload:
    count = scale.side**2
    return Workload(f"{count} floats", jnp.sort, (normal(count),), tolerance=0)


def scatter(scale: Scale) -> Workload:
    def add_rows(table: Array, rows: Array, updates: Array) -> Array:
        return table.at[rows].add(updates)

    rows, width = 8 * scale.side, 256
    args = (normal(rows, width), integers(rows, rows), normal(rows, width, seed=1))
    return Workload(f"{rows} rows of {width}", add_rows, args)


def scan(scale: Scale) -> Workload:
    def recurrent_network(weights: Array, inputs: Array) -> Array:
        def step(hidden: Array, x: Array) -> tuple[Array, Array]:
            hidden = jnp.tanh(jnp.matmul(weights, hidden, precision="float32") + x)
            return hidden, hidden.sum()

        return lax.scan(step, jnp.zeros(len(weights)), inputs)[1]

    steps, width = scale.side, 32
    return Workload(f"{steps} steps of {width}", recurrent_network, (normal(width, width) / 8, normal(steps, width)))


def while_loop(scale: Scale) -> Workload:
    def collatz(numbers: Array) -> Array:
        """Steps every number until all have reached 1, and counts the steps of each."""

        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            n, steps = state
            return jnp.where(n == 1, 1, jnp.where(n % 2 == 0, n // 2, 3 * n + 1)), steps + (n != 1)

        return lax.while_loop(lambda state: jnp.any(state[0] != 1), step, (numbers, jnp.zeros_like(numbers)))[1]

    count = 4 * scale.side
    return Workload(f"Collatz of {count}", collatz, (1 + integers(10_000, count),))


def convnet(function: Callable[..., Any], scale: Scale) -> Workload:
    side, widths = min(max(scale.side // 32, 8), 128), (3, 32, 32, 64, 64, 128, 128)
    filters = [normal(3, 3, a, b, seed=a + b) / (9 * a) ** 0.5 for a, b in itertools.pairwise(widths)]
    return Workload(f"8 images of {side}x{side}", function, (filters, normal(8, side, side, 3)), tolerance=1e-2)


def stencil(scale: Scale) -> Workload:
    side, steps = scale.side, 8
    return Workload(f"{steps} steps of {side}x{side}", partial(models.heat, steps=steps), (normal(side, side),))


def n_body(scale: Scale) -> Workload:
    count = 2 * scale.side
    args = (normal(count, 3), normal(count, 3, seed=1), abs(normal(count, seed=2)) / count)
    return Workload(f"{count} bodies", models.gravity_step, args)


def ode(scale: Scale) -> Workload:
    def solve(start: Array, times: Array) -> Any:
        with jax.default_matmul_precision("float32"):
            return odeint(models.predators, start, times, rtol=1e-5, atol=1e-5)

    times = np.linspace(0, scale.side / 32, 16, dtype=np.float32)
    return Workload(f"up to time {times[-1]:g}", solve, (np.ones(2, np.float32), times), tolerance=1e-2)


def nuts(scale: Scale) -> Workload:
    draws, size = scale.side // 32, 10
    factor = normal(size, size) / size**0.5
    uniforms = np.random.default_rng(0).random((draws, 2**models.NUTS_DEPTH + 2 * models.NUTS_DEPTH), np.float32)
    args = (factor @ factor.T + np.eye(size, dtype=np.float32) / 4, normal(draws, size, seed=1), uniforms)
    return Workload(f"{draws} draws of {size}", models.nuts, args, tolerance=1e-3)


def eager(_: Scale) -> Workload:
    return Workload("add 8 floats", jnp.add, (normal(8), normal(8, seed=1)), tolerance=0, eager=True)


def host_zeros(make: Callable[[], Any]) -> Any:
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(make))


def gpt2_token(scale: Scale) -> Workload:
    config, positions = scale.model, 128
    cache = host_zeros(partial(gpt2.empty_cache, config, positions))
    args = (cache, gpt2.random_params(config), integers(config.vocabulary, 1), np.int32(positions // 2))
    return Workload(f"cache of {positions}", partial(gpt2.predict, config), args, tolerance=1e-2, has_state=True)


def gpt2_train(scale: Scale) -> Workload:
    """A gradient has passed through about a hundred matmuls, in tf32 on a card, and Adam keeps its square."""
    config, length = scale.model, 64
    params = gpt2.random_params(config)
    state = host_zeros(partial(gpt2.Adam.start, params))._replace(params=params)
    args = (state, integers(config.vocabulary, length + 1))
    return Workload(f"{length} tokens", partial(gpt2.train_step, config), args, tolerance=3e-2, has_state=True)


def sampling_memory(scale: Scale, device: Any) -> tuple[int, int]:
    """The peak of device memory while GPT-2 samples, and the size of its weights and cache.

    A peak cannot be reset, so nothing may use the device before.
    """
    config, prompt, count = scale.model, list(range(8)), 8
    with jax.default_device(device):
        params = jax.device_put(gpt2.random_params(config))
        list(gpt2.generate(config, params, prompt, count))
    cache = jax.eval_shape(lambda: gpt2.empty_cache(config, len(prompt) + count))
    needed = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves((params, cache)))
    return device.memory_stats()["peak_bytes_in_use"], needed


CASES: dict[str, Callable[[Scale], Workload]] = {
    **{f"{shape}_{name}": partial(matmul, shape, name) for shape in MATMUL_SHAPES for name in MATMUL_TYPES},
    "elementwise": elementwise,
    "softmax": softmax,
    "layer_norm": layer_norm,
    **{f"attention_{name}": partial(attention, name) for name in ("f32", "bf16")},
    "sort": sort,
    "scatter": scatter,
    "scan": scan,
    "while": while_loop,
    "convnet": partial(convnet, models.convnet),
    "convnet_train": partial(convnet, models.convnet_gradient),
    "stencil": stencil,
    "n_body": n_body,
    "ode": ode,
    "nuts": nuts,
    "eager": eager,
    "gpt2_token": gpt2_token,
    "gpt2_train": gpt2_train,
}
