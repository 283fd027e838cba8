"""Compiles, checks and starts the stages of a module group."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from pumice import _extension, _jax_private
from pumice._abi import PumiceError
from pumice._platforms import PLATFORMS

Arguments = Sequence[tuple[Any, ...]]  # Of each stage.


def _checked_devices(devices: Sequence[Any] | None, count: int) -> list[Any]:
    if devices is None:
        devices = jax.local_devices()[:count]
        if len(devices) < count:
            raise ValueError(
                f"a group of {count} stages needs {count} devices, but {jax.default_backend()} has {len(devices)}. "
                f"PUMICE_VIRTUAL_DEVICES={count} makes several of one"
            )
    if len(devices) != count:
        raise ValueError(f"a group needs one device for each of its {count} stages, but got {len(devices)}")
    if len(set(devices)) < count:
        raise ValueError(f"each stage of a group needs a device of its own, but got {list(devices)}")
    for device in devices:
        if getattr(device, "platform", None) not in [platform.name for platform in PLATFORMS]:
            raise ValueError(f"a group runs on Pumice's devices, and {device!r} is not one")
        if device.process_index != device.client.process_index():
            raise ValueError(f"channels do not cross processes, and {device!r} is of process {device.process_index}")
    return list(devices)


@contextlib.contextmanager
def _starting_on(device: Any) -> Iterator[None]:
    """These ways of debugging would wait for a stage's results before the next stage has started."""
    with (
        jax.disable_jit(False),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.default_device(device),
        jax.set_mesh(None),
    ):
        yield


def _placed(arguments: tuple[Any, ...], device: Any) -> Any:
    def place(leaf: Any) -> Any:
        if isinstance(leaf, jax.core.Tracer):
            raise TypeError("a group cannot be called under jax.jit or another transformation; transform its stages")
        return jax.device_put(leaf, device) if isinstance(leaf, jax.Array) and leaf.devices() != {device} else leaf

    return jax.tree.map(place, arguments)


class Group:
    """What `pumice.group` returns."""

    def __init__(self, stages: Sequence[Callable[..., Any]], devices: Sequence[Any] | None) -> None:
        if any(isinstance(stage, jax.stages.Compiled) for stage in stages):
            raise TypeError("a group compiles its own stages: pass each as a function, or as the result of jax.jit")
        self._stages: list[Any] = [s if isinstance(s, jax.stages.Wrapped) else jax.jit(s) for s in stages]
        self.devices = _checked_devices(devices, len(self._stages))
        # The sets of programs that have passed. JAX keeps a jaxpr for as long as it remembers its arguments' types.
        self._checked: set[tuple[weakref.ref[Any], ...]] = set()

    def __call__(self, *arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        if len(arguments) != len(self._stages) or not all(isinstance(given, tuple) for given in arguments):
            raise TypeError(f"the group takes a tuple of arguments for each of its {len(self._stages)} stages")
        placed = list(map(_placed, arguments, self.devices))
        self._prepare(placed)
        with _extension.group(), _jax_private.side_by_side() as start:
            return tuple(self._each(placed, lambda stage: functools.partial(start, stage)))

    def trace(self, arguments: Arguments) -> list[Any]:
        return self._each(arguments, lambda stage: stage.trace)

    def _each(self, arguments: Arguments, method: Callable[[Any], Any]) -> list[Any]:
        results = []
        for stage, device, given in zip(self._stages, self.devices, arguments, strict=True):
            with _starting_on(device):
                results.append(method(stage)(*given))
        return results

    def _prepare(self, arguments: Arguments) -> None:
        """Does all that can fail or take long before the first stage starts, and so takes its donated arguments."""
        traced = self.trace(arguments)
        key = tuple(weakref.ref(stage.jaxpr) for stage in traced)
        if key in self._checked:
            return
        lowered = self._each(arguments, lambda stage: stage.lower)
        try:
            _extension.check_group(
                (f"stage {number} ({stage.fun_name})", program.as_text(debug_info=True).encode())
                for number, (stage, program) in enumerate(zip(traced, lowered, strict=True))
            )
        except PumiceError as error:
            raise ValueError(str(error)) from None
        for number, (program, device) in enumerate(zip(lowered, self.devices, strict=True)):
            with _starting_on(device):
                found = program.compile().runtime_executable().local_devices()
            if found != [device]:
                raise ValueError(
                    f"stage {number} ({traced[number].fun_name}) is to run on {device!r}, "
                    f"but a Ref or a sharding of its own puts it on {found}"
                )
        self._checked = {key, *(old for old in self._checked if all(jaxpr() for jaxpr in old))}
