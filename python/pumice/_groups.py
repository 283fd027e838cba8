"""Module groups from JAX: the public functions. They import JAX only when called, as the command line needs none."""

from collections.abc import Callable, Sequence
from typing import Any


def send(x: Any, channel: int) -> None:
    """In a stage of a `group`, sends a pytree of arrays to the stage that receives on `channel`.

    It does not wait for the receiver, unless that has yet to take what the same send gave in the round before.
    """
    from pumice import _channels

    _channels.send(x, channel)


def recv(like: Any, channel: int) -> Any:
    """In a stage of a `group`, returns what another stage sends on `channel`.

    `like` gives the structure, shapes and types: a pytree of arrays or of `jax.ShapeDtypeStruct`.
    """
    from pumice import _channels

    return _channels.recv(like, channel)


def group(stages: Sequence[Callable[..., Any]], devices: Sequence[Any] | None = None) -> Callable[..., tuple[Any, ...]]:
    """Joins JAX functions that `send` and `recv` into one that runs them at once, each on its device.

    The result takes a tuple of arguments for each stage, and returns a tuple of the stages' results. A stage is jitted
    unless it is already. `devices` are the first of `jax.devices()` by default, and may be of both of Pumice's
    platforms. Stages that do not fit together raise ValueError at the first call, before anything runs.
    """
    from pumice._stages import Group

    return Group(stages, devices)
