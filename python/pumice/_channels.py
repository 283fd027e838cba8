"""The JAX primitives behind `pumice.send` and `pumice.recv`."""

import functools
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import jax
from jax.extend import core, source_info_util
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import ad, batching, mlir

from pumice import _jax_private


class ChannelEffect(core.Effect):
    """Unordered, so that JAX chains no tokens from one stage to the next. Within a program the order is kept."""

    def __repr__(self) -> str:
        return "Channel"


_EFFECTS = frozenset([ChannelEffect()])
_jax_private.allow_effect(ChannelEffect)
for _file in ("_channels.py", "_groups.py"):  # So that a refusal names the user's line.
    source_info_util.register_exclusion(str(Path(__file__).with_name(_file)))


def _attributes(channel: int) -> dict[str, Any]:
    handle = stablehlo.ChannelHandle.get(channel, mlir.DEVICE_TO_DEVICE_TYPE)
    return {"channel_handle": handle, "is_host_transfer": ir.BoolAttr.get(False)}


def _lower_send(_: Any, *arrays: Any, channel: int) -> Sequence[Any]:
    stablehlo.SendOp(arrays, stablehlo.create_token(), **_attributes(channel))
    return []


def _lower_recv(context: Any, *_: Any, channel: int, avals: Sequence[Any]) -> Sequence[Any]:
    types = [mlir.aval_to_ir_type(context.module_context, aval) for aval in avals]
    received = stablehlo.RecvOp([*types, mlir.token_type()], stablehlo.create_token(), **_attributes(channel))
    return list(received.results)[:-1]


def _refuse(name: str, problem: str, *_: Any, channel: int, **__: Any) -> NoReturn:
    raise TypeError(f"pumice.{name} on channel {channel} {problem}")


def _primitive(name: str, abstract: Any, lowering: Any) -> core.Primitive:
    primitive = core.Primitive(f"pumice_{name}")
    primitive.multiple_results = True
    primitive.def_impl(functools.partial(_refuse, name, "runs only in a stage of pumice.group"))
    primitive.def_effectful_abstract_eval(abstract)
    mlir.register_lowering(primitive, lowering)
    batching.fancy_primitive_batchers[primitive] = functools.partial(
        _refuse, name, "cannot be mapped by jax.vmap. Pass the whole batch, outside it"
    )
    return primitive


_send_p = _primitive("send", lambda *_, channel: ([], _EFFECTS), _lower_send)
_recv_p = _primitive("recv", lambda *_, channel, avals: (avals, _EFFECTS), _lower_recv)

ad.primitive_jvps[_send_p] = functools.partial(
    _refuse, "send", "cannot be differentiated. Send outside jax.grad, or send lax.stop_gradient(x)"
)


def _number(channel: int) -> int:
    if isinstance(channel, jax.core.Tracer):
        raise TypeError("a channel is a Python integer, and cannot be traced")
    number = operator.index(channel)
    if not 0 <= number < 2**63:
        raise ValueError(f"a channel is a number from 0 to 2**63 - 1, and not {number}")
    return number


def send(x: Any, channel: int) -> None:
    _send_p.bind(*jax.tree.leaves(x), channel=_number(channel))


def recv(like: Any, channel: int) -> Any:
    leaves, structure = jax.tree.flatten(like)
    avals = tuple(jax.core.ShapedArray(aval.shape, aval.dtype) for aval in map(jax.typeof, leaves))
    # They are never read. But differentiation hoists out of a scan whatever depends on nothing in it.
    anchors = [jax.lax.stop_gradient(leaf) for leaf in leaves if isinstance(leaf, jax.core.Tracer)]
    return jax.tree.unflatten(structure, _recv_p.bind(*anchors, channel=_number(channel), avals=avals))
