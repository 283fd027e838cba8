"""Samples from GPT-2 split in two: one device has the lower layers, and another the upper.

Each stage is an ordinary JAX function with the whole sampling loop in it. The features go up one channel, and each new
token comes back down another. With one device, set PUMICE_VIRTUAL_DEVICES=2. It needs the packages that gpt2.py does.
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

import gpt2
import gpt2_model
import pumice
from gpt2_model import Cache, Config, Params

# A channel has one send and one recv, so the prompt and the loop each have their pair: features up, a token down.
PROMPT_CHANNELS, LOOP_CHANNELS = (1, 2), (3, 4)
TOKEN = jax.ShapeDtypeStruct((1,), jnp.int32)


def halves(config: Config) -> tuple[range, range]:
    return range(config.layers // 2), range(config.layers // 2, config.layers)


@partial(jax.jit, static_argnames=("config", "channels"))
def lower_step(
    config: Config, channels: tuple[int, int], params: Params, cache: Cache, tokens: Array, start: Array | int
) -> tuple[Cache, Array]:
    x, cache = gpt2_model.blocks(
        config, params, halves(config)[0], gpt2_model.embed(params, tokens, start), start, cache
    )
    pumice.send(x, channels[0])
    return cache, pumice.recv(TOKEN, channels[1])


@partial(jax.jit, static_argnames=("config", "channels", "length"))
def upper_step(
    config: Config, channels: tuple[int, int], params: Params, cache: Cache, length: int, start: Array | int
) -> tuple[Cache, Array]:
    x = pumice.recv(jax.ShapeDtypeStruct((length, config.width), jnp.float32), channels[0])
    x, cache = gpt2_model.blocks(config, params, halves(config)[1], x, start, cache)
    token = gpt2_model.logits(params, gpt2_model.layer_norm(params, "ln_f", x)[-1]).argmax(keepdims=True)
    pumice.send(token.astype(TOKEN.dtype), channels[1])
    return cache, token


def make_pipeline(config: Config, length: int, count: int, devices: Sequence[Any]) -> Callable[..., tuple[Any, ...]]:
    """A group that samples `count` tokens after a prompt of `length`. The upper stage returns them."""

    def empty_cache(layers: range) -> Cache:
        return gpt2_model.empty_cache(config, length + count)[: len(layers)]

    def lower(params: Params, prompt: Array) -> None:
        state = lower_step(config, PROMPT_CHANNELS, params, empty_cache(halves(config)[0]), prompt, 0)
        lax.fori_loop(length, length + count - 1, lambda i, s: lower_step(config, LOOP_CHANNELS, params, *s, i), state)

    def upper(params: Params) -> Array:
        cache, first = upper_step(config, PROMPT_CHANNELS, params, empty_cache(halves(config)[1]), length, 0)
        _, rest = lax.scan(
            lambda cache, i: upper_step(config, LOOP_CHANNELS, params, cache, 1, i),
            cache,
            length + jnp.arange(count - 1),
        )
        return jnp.concatenate([first, rest[:, 0]])

    return pumice.group([lower, upper], devices)


def split_params(config: Config, params: Params, devices: Sequence[Any]) -> list[Params]:
    """Gives each device its own layers. Both need the embedding, which is also the last matrix."""
    parts = []
    for layers, others, device in zip(halves(config), [("wte", "wpe"), ("wte", "ln_f")], devices, strict=True):
        prefixes = (*others, *(f"h.{layer}." for layer in layers))
        parts.append(jax.device_put({name: params[name] for name in params if name.startswith(prefixes)}, device))
    return parts


def generate(config: Config, params: Params, prompt: Sequence[int], count: int, devices: Sequence[Any]) -> list[int]:
    lower, upper = split_params(config, params, devices)
    _, tokens = make_pipeline(config, len(prompt), count, devices)((lower, jnp.array(prompt)), (upper,))
    return list(tokens.tolist())


def device_named(name: str) -> Any:
    platform, _, number = name.partition(":")
    try:
        return jax.devices(platform or None)[int(number)]
    except (RuntimeError, ValueError, IndexError):
        raise argparse.ArgumentTypeError(f"there is no device {name}") from None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", default="When the volcano erupted, the sailors")
    parser.add_argument("--tokens", type=int, default=32, help="how many to sample (default: %(default)s)")
    parser.add_argument("--tiny", action="store_true", help="use a tiny model with random weights")
    parser.add_argument("--devices", nargs=2, type=device_named, help="such as: vulkan:0 pumice_cuda:0")
    options = parser.parse_args()
    devices = options.devices or jax.devices()[:2]
    if len(set(devices)) < 2:
        parser.error("there must be two devices: name them, or set PUMICE_VIRTUAL_DEVICES=2")
    if options.tokens < 2:
        parser.error("--tokens must be at least 2")

    model = gpt2.tiny_model() if options.tiny else gpt2.pretrained_model()
    prompt = model.encode(options.prompt)
    if not 0 < len(prompt) <= model.config.context - options.tokens:
        parser.error(f"the prompt must not be empty, and must fit in {model.config.context} tokens with the sample")
    for stage, device in zip(("lower", "upper"), devices, strict=True):
        print(f"The {stage} layers are on {device.platform}:{device.id}, {device.device_kind}", flush=True)

    with jax.default_matmul_precision("float32"):  # By default two GPUs may round the factors differently.
        start = time.perf_counter()
        tokens = generate(model.config, model.params, prompt, options.tokens, devices)
        print(f"\n{options.prompt}{model.decode(tokens)}")
        print(f"[{len(tokens)} tokens in {time.perf_counter() - start:.1f} s, with compiling]\n", flush=True)
        with jax.default_device(devices[0]):
            alone = list(gpt2_model.generate(model.config, jax.device_put(model.params), prompt, options.tokens))
    print(f"The tokens {'equal' if tokens == alone else 'DIFFER FROM'} those of one device.")
    return 0 if tokens == alone else 1


if __name__ == "__main__":
    sys.exit(main())
