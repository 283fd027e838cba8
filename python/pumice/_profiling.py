"""Profiles a JAX function. JAX is imported only then, as the command line needs none."""

from collections.abc import Callable
from typing import Any

from pumice import _extension
from pumice._abi import PumiceError
from pumice._profile import Profile

# The first run pays for what happens once, such as a driver's lazy compiling and the first touch of memory.
_RUNS = 2


def profile(jitted: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Profile:
    """Calls `jitted(*args, **kwargs)` twice on a Pumice device, and returns the profile of the second call.

    `jitted` is the result of `jax.jit`, or of its `lower(...).compile()`; any other function is jitted first. Arguments
    that it donates are copied, so the caller keeps them. Of several devices it gives the first: see `profile_devices`.
    """
    return profile_devices(jitted, *args, **kwargs)[0]


def profile_devices(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Profile, ...]:
    """As `profile`, for a `group` or a sharded function. Gives a profile for each stage or device, in order."""
    import jax

    from pumice._stages import Group

    if isinstance(function, Group):
        return _profile_calls(function, function.trace(args), args, kwargs)[-len(function.devices) :]
    jitted: Any = function if isinstance(function, jax.stages.Wrapped | jax.stages.Compiled) else jax.jit(function)
    staged: Any = jitted if isinstance(jitted, jax.stages.Compiled) else jitted.trace(*args, **kwargs)
    profiles = _profile_calls(jitted, [staged], args, kwargs)
    if len(profiles) == 1:
        return profiles
    # Any calls before the last converted an argument.
    executable: Any = (staged if staged is jitted else staged.lower().compile()).runtime_executable()
    return profiles[-len(executable.local_devices()) :]


def _profile_calls(function: Any, staged: list[Any], args: Any, kwargs: Any) -> tuple[Profile, ...]:
    import jax

    donates = any(argument.donated for argument in jax.tree.leaves([program.args_info for program in staged]))

    def expendable(leaf: Any) -> Any:
        return leaf.copy() if isinstance(leaf, jax.Array) else leaf

    for _ in range(_RUNS):
        positional, named = jax.tree.map(expendable, (args, kwargs)) if donates else (args, kwargs)
        with _extension.capture() as documents:
            function(*positional, **named)
        if not documents:
            raise PumiceError(
                f"the function ran on no device of Pumice's (JAX's default is {jax.default_backend()}). Put its "
                "arguments on one, or set JAX_PLATFORMS=vulkan,cpu or pumice_cuda,cpu; and profile outside jax.jit"
            )
    return tuple(map(Profile, documents))
