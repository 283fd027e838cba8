"""Every use of JAX's private names. Should a release move one, only the feature that rests on it is lost."""

import contextlib
import functools
import importlib
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import jax

logger = logging.getLogger("pumice")


def _private(module: str) -> Any:
    return importlib.import_module(f"jax._src.{module}")


@contextlib.contextmanager
def _optional(feature: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        logger.warning("Pumice cannot turn on %s in this version of JAX: %s", feature, error)


def register_plugin(platform: str, library: str, priority: int, options: dict[str, str]) -> None:
    """Registers a platform that takes donated arguments, and that lets JAX go on where it finds no device."""
    bridge = _private("xla_bridge")
    bridge.register_plugin(platform, library_path=library, priority=priority, options=options)
    with _optional("the quiet fall-back to other platforms"):
        registration = bridge._backend_factories[platform]
        registration.fail_quietly = True
        registration.experimental = False
    with _optional("donation"):
        _private("interpreters.mlir")._platforms_with_donation.append(platform)


def lower_linear_algebra(platform: str, name: str, rule: Callable[..., Any]) -> None:
    """Has `rule`, which is written in JAX, stand for the primitive `name` of jax.lax.linalg."""
    with _optional(f"jax.lax.linalg.{name}"):
        mlir, primitive = _private("interpreters.mlir"), getattr(_private("lax.linalg"), f"{name}_p")
        mlir.register_lowering(primitive, mlir.lower_fun(rule, primitive.multiple_results), platform=platform)


class _Disguised:
    """Stands for an object but for some attributes, so that JAX takes the path that it has for another platform."""

    def __init__(self, real: Any, **attributes: Any) -> None:
        vars(self).update(attributes, _real=real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _share_lowering(module: str, primitive: str, rule: str, platforms: Collection[str]) -> None:
    """Registers a rule that JAX has only for its own platforms."""
    owner = _private(module)
    for platform in platforms:
        _private("interpreters.mlir").register_lowering(getattr(owner, primitive), getattr(owner, rule), platform)


def enable_callbacks(platforms: Collection[str], wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    """Lowers callbacks to host sends and receives, as JAX does for TPUs. What runs is `wrap(callback)`."""
    with _optional("host callbacks"):
        module = _private("callback")
        emit = module.emit_python_callback

        @functools.wraps(emit)
        def emit_anywhere(ctx: Any, callback: Any, *args: Any, **kwargs: Any) -> Any:
            targets = ctx.module_context.platforms
            if len(targets) == 1 and targets[0] in platforms:
                ctx = ctx.replace(module_context=_Disguised(ctx.module_context, platforms=("tpu",)))
                callback = wrap(callback)
                # A send ends when its callback has, so a token needs no receive. And one device has the whole array.
                kwargs.update(dict.fromkeys(kwargs.keys() & {"returns_token", "partitioned"}, False))
            return emit(ctx, callback, *args, **kwargs)

        module.emit_python_callback = emit_anywhere
        if getattr(jax.interpreters.mlir, "emit_python_callback", None) is emit:
            jax.interpreters.mlir.emit_python_callback = emit_anywhere
    with _optional("jax.debug.callback"):
        _share_lowering("debugging", "debug_callback_p", "debug_callback_lowering", platforms)
    with _optional("jax.debug.print"):
        _share_lowering("debugging", "debug_print_p", "debug_print_lowering_rule", platforms)
    with _optional("checkify's checks outside checkify.checkify"):
        _share_lowering("checkify", "check_p", "check_lowering_rule", platforms)


def extend_effects_barrier(platforms: Collection[str], wait: Callable[[], None]) -> None:
    """Has `jax.effects_barrier` call `wait` first, and raise the error of a call on these platforms only once."""
    with _optional("an effects barrier that can be interrupted"):
        token_set = type(_private("dispatch").runtime_tokens)
        block = token_set.block_until_ready

        @functools.wraps(block)
        def block_until_ready(tokens: Any) -> None:
            wait()
            try:
                block(tokens)
            except jax.errors.JaxRuntimeError:
                forget_effects(platforms)
                raise

        token_set.block_until_ready = block_until_ready


def forget_effects(platforms: Collection[str]) -> None:
    """Keeps JAX from waiting for the effects that this thread has started on these platforms."""
    with _optional("forgetting the effects of failed calls"):
        tokens = _private("dispatch").runtime_tokens
        for device in [device for device in tokens.output_runtime_tokens if device.platform in platforms]:
            del tokens.output_runtime_tokens[device]
        for effect, token in list(tokens.current_tokens.items()):
            if any(device.platform in platforms for device in token._buf.devices()):
                del tokens.current_tokens[effect]


@contextlib.contextmanager
def side_by_side() -> Iterator[Callable[..., Any]]:
    """Gives `start(function, *args)`. The ordered effects of each follow those before the block, and no other's."""
    tokens: dict[Any, Any] = {}
    with _optional("ordered effects in several stages of a group"):
        tokens = _private("dispatch").runtime_tokens.current_tokens
    before = dict(tokens)
    made: dict[Any, Any] = {}

    def start(function: Callable[..., Any], *args: Any) -> Any:
        try:
            return function(*args)
        finally:
            made.update({effect: token for effect, token in tokens.items() if token is not before.get(effect)})
            tokens.clear()
            tokens.update(before)

    yield start
    tokens.update(made)


def allow_effect(kind: type) -> None:
    """Lets an effect stand wherever a debug print can."""
    for name in (
        "lowerable",
        "control_flow_allowed",
        "remat_allowed",
        "custom_derivatives_allowed",
        "partial_eval_kept",
    ):
        with _optional(f"channels as {name} effects"):
            getattr(_private("effects"), f"{name}_effects").add_type(kind)


def enable_offloading(platforms: Collection[str]) -> None:
    with _optional("moves between memory kinds inside jit"):
        _share_lowering("dispatch", "device_put_p", "_tpu_gpu_device_put_lowering", platforms)


def enable_broadcasts(platforms: Collection[str]) -> None:
    with _optional("lax.pbroadcast"):
        _share_lowering("lax.parallel", "pbroadcast_p", "_pbroadcast_lowering", platforms)


def adopt_cpu_branches(platforms: Collection[str]) -> None:
    """Has a `lax.platform_dependent` with no branch for these platforms, and no default, take the CPU's."""

    def adopted(branches: Any, platform: str) -> Any:
        if any(names is None or platform in names for names in branches):
            return branches
        return tuple((*names, platform) if "cpu" in names else names for names in branches)

    def lower(rule: Any, key: str, platform: str, ctx: Any, *args: Any, **params: Any) -> Any:
        if params.get(key):
            params[key] = adopted(params[key], platform)
        return rule(ctx, *args, **params)

    with _optional("lax.platform_dependent without a default"):
        mlir, module = _private("interpreters.mlir"), _private("lax.control_flow.conditionals")
        for primitive, key in [(module.cond_p, "branches_platforms"), (module.platform_index_p, "platforms")]:
            common = mlir._lowerings[primitive]
            for platform in platforms:
                rule = functools.partial(lower, common.rule, key, platform)
                mlir.register_lowering(primitive, rule, platform, inline=common.inline)


def enable_compilation_cache(platforms: Collection[str]) -> None:
    with _optional("the persistent compilation cache"):
        cache = _private("compilation_cache")
        is_used = cache.is_cache_used

        @functools.wraps(is_used)
        def is_cache_used(backend: Any, *args: Any, **kwargs: Any) -> Any:
            is_ours = getattr(backend, "platform", None) in platforms
            return is_used(_Disguised(backend, platform="gpu") if is_ours else backend, *args, **kwargs)

        cache.is_cache_used = is_cache_used


def allow_export(targets: Sequence[str]) -> None:
    """Tells jax.export that these custom calls will keep their meaning."""
    with _optional("the export of its custom calls"):
        _private("export._export")._CUSTOM_CALL_TARGETS_GUARANTEED_STABLE.update(targets)


def upload(array: Any, device: Any) -> Any:
    """Uploads a NumPy array at once and as it is, whatever is being traced and whether or not 64-bit types are on."""
    aval = _private("core").ShapedArray(array.shape, array.dtype)
    sharding = jax.sharding.make_single_device_sharding(device)
    return _private("lib").xla_client.batched_device_put(aval, sharding, [array], [device], enable_x64=True)


def intercept_copies(wants: Callable[[Any, Any], bool], copy: Callable[[Any, Any], Any]) -> None:
    """Has `copy(shard, device)` make the copies that `wants(source_device, device)`. It gives None to decline one.

    jaxlib has two functions that copy arrays to devices, and between clients both go through the host.
    """
    with _optional("copies between its platforms that stay on the card"):
        client = _private("lib").xla_client
        array_type = _private("array").ArrayImpl
        reuse = client.ArrayCopySemantics.REUSE_INPUT
        put_shards, copy_arrays = client.batched_device_put, client.batched_copy_array_to_devices_with_sharding

        def copy_shards(array: Any, devices: Sequence[Any]) -> list[Any] | None:
            if not isinstance(array, array_type) or array.is_deleted():
                return None
            with _optional("a copy between its platforms that stays on the card"):
                sources = array.sharding._device_assignment
                if len(sources) == len(devices) and wants(sources[0], devices[0]):
                    shards = [copy(shard, device) for shard, device in zip(array._arrays, devices, strict=True)]
                    return None if any(shard is None for shard in shards) else shards
            return None

        def put(aval: Any, sharding: Any, shards: Any, devices: Any, *args: Any, **kwargs: Any) -> Any:
            shards = [
                (copy_shards(shard, [device]) or [shard])[0] for shard, device in zip(shards, devices, strict=True)
            ]
            return put_shards(aval, sharding, shards, devices, *args, **kwargs)

        def copy_all(arrays: Any, device_lists: Any, shardings: Any, semantics: Any) -> Any:
            arrays, semantics = list(arrays), list(semantics)
            for number, (array, devices) in enumerate(zip(arrays, device_lists, strict=True)):
                if shards := copy_shards(array, devices):
                    arrays[number] = array_type(array.aval, shardings[number], shards, array.committed, True)
                    semantics[number] = reuse
            return copy_arrays(arrays, device_lists, shardings, semantics)

        client.batched_device_put, client.batched_copy_array_to_devices_with_sharding = put, copy_all
