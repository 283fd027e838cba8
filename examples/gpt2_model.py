"""GPT-2 in plain JAX: the model, greedy sampling with a key-value cache, and training with Adam."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Params = dict[str, Any]  # Arrays, named as in OpenAI's checkpoint.
LayerCache = tuple[Array, Array]  # Keys and values, each [head, position, feature].
Cache = list[LayerCache]


@dataclass(frozen=True)
class Config:
    vocabulary: int = 50257
    context: int = 1024
    width: int = 768
    heads: int = 12
    layers: int = 12


SMALL = Config()  # 124 million parameters.
TINY = Config(vocabulary=1024, context=128, width=64, heads=4, layers=2)


def random_params(config: Config, seed: int = 0) -> Params:
    """Untrained weights, as NumPy arrays."""
    rng, width = np.random.default_rng(seed), config.width

    def normal(scale: float, *shape: int) -> Any:
        return rng.standard_normal(shape, np.float32) * np.float32(scale)

    params = {"wte.weight": normal(0.02, config.vocabulary, width), "wpe.weight": normal(0.02, config.context, width)}
    norms = ["ln_f"]
    linears = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for layer in range(config.layers):
        norms += [f"h.{layer}.ln_1", f"h.{layer}.ln_2"]
        for name, (inputs, outputs) in linears.items():
            params[f"h.{layer}.{name}.weight"] = normal((inputs * width) ** -0.5, inputs * width, outputs * width)
            params[f"h.{layer}.{name}.bias"] = normal(0.02, outputs * width)
    for name in norms:
        params[f"{name}.weight"], params[f"{name}.bias"] = 1 + normal(0.02, width), normal(0.02, width)
    return params


# The model


def linear(params: Params, name: str, x: Array) -> Array:
    y: Array = x @ params[f"{name}.weight"] + params[f"{name}.bias"]
    return y


def layer_norm(params: Params, name: str, x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    y: Array = centred * lax.rsqrt(variance + 1e-5) * params[f"{name}.weight"] + params[f"{name}.bias"]
    return y


def attention(config: Config, qkv: Array, start: Array | int, past: LayerCache | None) -> tuple[Array, LayerCache]:
    """Causal attention for the positions from `start` on. Their keys and values are written into `past`."""
    length = len(qkv)
    queries, keys, values = (x.reshape(length, config.heads, -1).swapaxes(0, 1) for x in jnp.split(qkv, 3, axis=-1))
    if past is not None:
        keys = lax.dynamic_update_slice_in_dim(past[0], keys, start, axis=1)
        values = lax.dynamic_update_slice_in_dim(past[1], values, start, axis=1)
    scores = jnp.einsum("hqf,hkf->hqk", queries, keys) * queries.shape[-1] ** -0.5
    visible = jnp.arange(keys.shape[1]) <= start + jnp.arange(length)[:, None]
    weights = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
    return jnp.einsum("hqk,hkf->qhf", weights, values).reshape(length, -1), (keys, values)


def embed(params: Params, tokens: Array, start: Array | int) -> Array:
    x: Array = params["wte.weight"][tokens] + lax.dynamic_slice_in_dim(params["wpe.weight"], start, len(tokens))
    return x


def blocks(
    config: Config, params: Params, layers: range, x: Array, start: Array | int, past: Cache | None
) -> tuple[Array, Cache]:
    """Passes `x` through some of the layers. The caches have an entry for each of those."""
    cache = []
    for layer in layers:
        block = f"h.{layer}"
        qkv = linear(params, f"{block}.attn.c_attn", layer_norm(params, f"{block}.ln_1", x))
        attended, layer_cache = attention(config, qkv, start, past[layer - layers.start] if past else None)
        x += linear(params, f"{block}.attn.c_proj", attended)
        hidden = jax.nn.gelu(linear(params, f"{block}.mlp.c_fc", layer_norm(params, f"{block}.ln_2", x)))
        x += linear(params, f"{block}.mlp.c_proj", hidden)
        cache.append(layer_cache)
    return x, cache


def transformer(
    config: Config, params: Params, tokens: Array, start: Array | int = 0, past: Cache | None = None
) -> tuple[Array, Cache]:
    """Returns the final features of `tokens`, which stand at the positions from `start` on, and the new cache."""
    x, cache = blocks(config, params, range(config.layers), embed(params, tokens, start), start, past)
    return layer_norm(params, "ln_f", x), cache


def logits(params: Params, features: Array) -> Array:
    return jnp.einsum("...f,vf->...v", features, params["wte.weight"])


# Sampling


def empty_cache(config: Config, positions: int) -> Cache:
    shape = (config.heads, positions, config.width // config.heads)
    return [(jnp.zeros(shape), jnp.zeros(shape)) for _ in range(config.layers)]


@partial(jax.jit, static_argnames="config", donate_argnames="cache")
def predict(config: Config, cache: Cache, params: Params, tokens: Array, start: Array | int) -> tuple[Cache, Array]:
    """Feeds `tokens` at position `start`. Returns the cache, updated in place, and the likeliest next token."""
    features, cache = transformer(config, params, tokens, start, cache)
    return cache, logits(params, features[-1]).argmax(keepdims=True)


def generate(config: Config, params: Params, prompt: Sequence[int], count: int) -> Iterator[int]:
    """Yields `count` greedy tokens. The first call takes the whole prompt; each later one takes one token."""
    cache, tokens, start = empty_cache(config, len(prompt) + count), jnp.array(prompt), 0
    for _ in range(count):
        end = start + len(tokens)
        cache, tokens = predict(config, cache, params, tokens, start)
        start = end
        yield tokens.item()


# Training


class Adam(NamedTuple):
    params: Params
    mean: Params  # Running means of the gradient and of its square.
    square: Params
    steps: Array

    @staticmethod
    def start(params: Params) -> "Adam":
        return Adam(params, jax.tree.map(jnp.zeros_like, params), jax.tree.map(jnp.zeros_like, params), jnp.zeros(()))

    def update(self, gradient: Params, rate: float, beta1: float = 0.9, beta2: float = 0.999) -> "Adam":
        steps = self.steps + 1
        mean = jax.tree.map(lambda m, g: beta1 * m + (1 - beta1) * g, self.mean, gradient)
        square = jax.tree.map(lambda s, g: beta2 * s + (1 - beta2) * g * g, self.square, gradient)
        size = rate * jnp.sqrt(1 - beta2**steps) / (1 - beta1**steps)
        params = jax.tree.map(lambda p, m, s: p - size * m / (jnp.sqrt(s) + 1e-8), self.params, mean, square)
        return Adam(params, mean, square, steps)


def loss(config: Config, params: Params, tokens: Array) -> Array:
    """The mean cross-entropy of each token given those before it."""
    features, _ = transformer(config, params, tokens[:-1])
    log_chances = jax.nn.log_softmax(logits(params, features))
    return -jnp.take_along_axis(log_chances, tokens[1:, None], axis=-1).mean()


@partial(jax.jit, static_argnames=("config", "rate"), donate_argnames="state")
def train_step(config: Config, state: Adam, tokens: Array, rate: float = 3e-5) -> tuple[Adam, Array]:
    value, gradient = jax.value_and_grad(loss, argnums=1)(config, state.params, tokens)
    return state.update(gradient, rate), value


def fine_tune(config: Config, params: Params, text: Sequence[int], steps: int) -> Iterator[float]:
    """Yields the loss before each step. `params` are donated to the first."""
    state, tokens = Adam.start(params), jnp.array(text)
    for _ in range(steps):
        state, value = train_step(config, state, tokens)
        yield value.item()
