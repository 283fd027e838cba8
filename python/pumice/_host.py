"""The smallest PJRT host: it compiles programs and runs them, without JAX."""

import contextlib
import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np

from pumice import _extension
from pumice._abi import ExtensionBase, array, call, find_extension, invoke, struct
from pumice._arrays import Array, TensorType
from pumice._shards import Shards

_COPY_DURING_CALL = 0  # A PJRT_HostBufferSemantics.
_STRING = 0  # A PJRT_NamedValue_Type.


class _ShardingsExtension(ctypes.Structure):
    TYPE = 19
    _fields_ = (("base", ExtensionBase), ("parameters", c_void_p), ("results", c_void_p))


class Program:
    """A compiled program. What it makes in the library lives until `scope` closes.

    With several `partitions` it runs on the client's first devices. It still takes and gives whole arrays.
    """

    def __init__(
        self, scope: contextlib.ExitStack, client: c_void_p, code: bytes, device: int = 0, partitions: int = 1
    ) -> None:
        self._scope = scope
        self._client = client
        self._devices = [
            c_void_p(call("Client_LookupDevice", client=client, id=c_int(number), device=c_void_p()).device)
            for number in ([device] if partitions == 1 else range(partitions))
        ]
        self._executable = _own(scope, "LoadedExecutable", self._compile(code, _compile_options(device, partitions)))
        (module,) = _extension.describe(self._executable)["modules"]
        self._parameters, self._results = self._shards(module, "parameters"), self._shards(module, "results")
        self.parameters = [shards.whole for shards in self._parameters]
        self.results = [shards.whole for shards in self._results]

    def run(self, arguments: Sequence[Array]) -> list[Array]:
        return self.start(self.upload(arguments))()

    def upload(self, arguments: Sequence[Array]) -> list[list[c_void_p]]:
        """Returns the buffers of each device."""
        pairs = list(zip(arguments, self._parameters, strict=True))
        return [
            [self._upload(values[shards.parts[k]], shards.shard, device) for values, shards in pairs]
            for k, device in enumerate(self._devices)
        ]

    def start(self, arguments: Sequence[Sequence[c_void_p]]) -> Callable[[], list[Array]]:
        """Queues a call. What it returns waits for the results."""
        inputs = [array(c_void_p, buffers) for buffers in arguments]
        outputs = [array(c_void_p, [None] * len(self.results)) for _ in self._devices]
        done = array(c_void_p, [None] * len(self._devices))
        call(
            "LoadedExecutable_Execute",
            executable=self._executable,
            options=c_void_p(),
            argument_lists=array(ctypes.POINTER(c_void_p), inputs),
            num_devices=c_size_t(len(self._devices)),
            num_args=c_size_t(len(arguments[0])),
            output_lists=array(ctypes.POINTER(c_void_p), outputs),
            device_complete_events=done,
            execute_device=c_void_p(),
        )
        results = [[_own(self._scope, "Buffer", row[k]) for row in outputs] for k in range(len(self.results))]
        events = [_own(self._scope, "Event", event) for event in done[: len(self._devices)]]

        def finish() -> list[Array]:
            for event in events:
                call("Event_Await", event=event)
            return list(map(self._assemble, results, self._results))

        return finish

    def _shards(self, module: _extension.Report, which: str) -> list[Shards]:
        protos = [b""] * len(module[which])
        if len(self._devices) > 1:
            address = call("LoadedExecutable_GetExecutable", loaded=self._executable, executable=c_void_p()).executable
            function = getattr(_ShardingsExtension.from_address(find_extension(_ShardingsExtension.TYPE)), which)
            lists = {"protos": ctypes.POINTER(c_void_p)(), "sizes": ctypes.POINTER(c_size_t)()}
            found = invoke(
                function, struct(executable=_own(self._scope, "Executable", address), count=c_size_t(), **lists)
            )
            protos = [ctypes.string_at(found.protos[k], found.sizes[k]) for k in range(found.count)]
        return [
            Shards(TensorType(**entry), proto, len(self._devices))
            for entry, proto in zip(module[which], protos, strict=True)
        ]

    def _assemble(self, buffers: Sequence[c_void_p], shards: Shards) -> Array:
        if shards.whole == shards.shard:
            return self._download(buffers[0], shards.shard)
        whole = np.empty(shards.whole.shape, shards.whole.dtype)
        for buffer, part in zip(buffers, shards.parts, strict=True):
            whole[part] = self._download(buffer, shards.shard)
        return whole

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

    def _upload(self, values: Array, tensor: TensorType, device: c_void_p) -> c_void_p:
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
            device=device,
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


def _compile_options(device: int, partitions: int) -> bytes:
    """A CompileOptionsProto with only `executable_build_options` (3): `device_ordinal` (1), `num_partitions` (5)."""
    build_options = b"".join(map(_varint, [1 << 3, device, 5 << 3, partitions]))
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
