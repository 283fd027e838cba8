"""The smallest PJRT host: it compiles programs and runs each on one device, without JAX."""

import contextlib
import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np

from pumice import _extension
from pumice._abi import array, call, struct
from pumice._arrays import Array, TensorType

_COPY_DURING_CALL = 0  # A PJRT_HostBufferSemantics.
_STRING = 0  # A PJRT_NamedValue_Type.


class Program:
    """A compiled program. What it makes in the library lives until `scope` closes."""

    def __init__(self, scope: contextlib.ExitStack, client: c_void_p, code: bytes, device: int = 0) -> None:
        self._scope = scope
        self._client = client
        self._device = c_void_p(call("Client_LookupDevice", client=client, id=c_int(device), device=c_void_p()).device)
        self._executable = _own(scope, "LoadedExecutable", self._compile(code, _options_for(device)))
        (module,) = _extension.describe(self._executable)["modules"]
        self.parameters = [TensorType(**entry) for entry in module["parameters"]]
        self.results = [TensorType(**entry) for entry in module["results"]]

    def run(self, arguments: Sequence[Array]) -> list[Array]:
        return self.start(self.upload(arguments))()

    def upload(self, arguments: Sequence[Array]) -> list[c_void_p]:
        return [self._upload(*pair) for pair in zip(arguments, self.parameters, strict=True)]

    def start(self, arguments: Sequence[c_void_p]) -> Callable[[], list[Array]]:
        """Queues a call. What it returns waits for the results."""
        inputs = array(c_void_p, arguments)
        outputs = array(c_void_p, [None] * len(self.results))
        done = array(c_void_p, [None])
        call(
            "LoadedExecutable_Execute",
            executable=self._executable,
            options=c_void_p(),
            argument_lists=ctypes.pointer(inputs),
            num_devices=c_size_t(1),
            num_args=c_size_t(len(arguments)),
            output_lists=ctypes.pointer(outputs),
            device_complete_events=done,
            execute_device=c_void_p(),
        )
        buffers = [_own(self._scope, "Buffer", output) for output in outputs[: len(self.results)]]
        event = _own(self._scope, "Event", done[0])

        def finish() -> list[Array]:
            call("Event_Await", event=event)
            return [self._download(*pair) for pair in zip(buffers, self.results, strict=True)]

        return finish

    def _compile(self, code: bytes, options: bytes) -> int:
        form = b"mlir"
        program = struct(
            code=c_char_p(code), code_size=c_size_t(len(code)), format=c_char_p(form), format_size=c_size_t(len(form))
        )
        compiled = call(
            "Client_Compile",
            client=self._client,
            program=ctypes.pointer(program),
            compile_options=c_char_p(options),
            compile_options_size=c_size_t(len(options)),
            executable=c_void_p(),
        )
        return int(compiled.executable)

    def _upload(self, values: Array, tensor: TensorType) -> c_void_p:
        uploaded = call(
            "Client_BufferFromHostBuffer",
            client=self._client,
            data=c_void_p(values.ctypes.data),
            type=c_int(tensor.pjrt_type),
            dims=array(c_int64, values.shape),
            num_dims=c_size_t(values.ndim),
            byte_strides=array(c_int64, values.strides),
            num_byte_strides=c_size_t(values.ndim),
            host_buffer_semantics=c_int(_COPY_DURING_CALL),
            device=self._device,
            memory=c_void_p(),
            device_layout=c_void_p(),
            done_with_host_buffer=c_void_p(),
            buffer=c_void_p(),
        )
        self._wait(uploaded.done_with_host_buffer)
        return _own(self._scope, "Buffer", uploaded.buffer)

    def _download(self, buffer: c_void_p, tensor: TensorType) -> Array:
        values = np.empty(tensor.shape, tensor.dtype)
        if values.size:
            copy = call(
                "Buffer_ToHostBuffer",
                src=buffer,
                host_layout=c_void_p(),
                dst=c_void_p(values.ctypes.data),
                dst_size=c_size_t(values.nbytes),
                event=c_void_p(),
            )
            self._wait(copy.event)
        return values

    def _wait(self, event: int) -> None:
        call("Event_Await", event=_own(self._scope, "Event", event))


def run_group(programs: Sequence[Program], arguments: Sequence[Sequence[Array]]) -> list[list[Array]]:
    """Runs programs at once, as a module group."""
    uploaded = [program.upload(given) for program, given in zip(programs, arguments, strict=True)]
    with _extension.group():
        calls = [program.start(given) for program, given in zip(programs, uploaded, strict=True)]
    return [finish() for finish in calls]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _options_for(device: int) -> bytes:
    """XLA's CompileOptionsProto, with nothing but `executable_build_options` (3) and its `device_ordinal` (1)."""
    build_options = _varint(1 << 3) + _varint(device)
    return _varint(3 << 3 | 2) + _varint(len(build_options)) + build_options


def device_count(client: c_void_p) -> int:
    return int(call("Client_AddressableDevices", client=client, devices=c_void_p(), count=c_size_t()).count)


def create_client(scope: contextlib.ExitStack, executor: str = "") -> c_void_p:
    """With no `executor`, PUMICE_EXECUTOR or the library chooses one."""
    name, value = b"executor", executor.encode()
    option = struct(
        name=c_char_p(name),
        name_size=c_size_t(len(name)),
        type=c_int(_STRING),
        value=c_char_p(value),
        value_size=c_size_t(len(value)),
    )
    created = call(
        "Client_Create",
        create_options=ctypes.pointer(option),
        num_options=c_size_t(1 if executor else 0),
        key_value_store=(c_void_p * 4)(),
        client=c_void_p(),
    )
    return _own(scope, "Client", created.client)


def _own(scope: contextlib.ExitStack, kind: str, address: int) -> c_void_p:
    handle = c_void_p(address)
    scope.callback(call, f"{kind}_Destroy", handle=handle)
    return handle
