"""Calls the library through ctypes. Each call site spells its own struct, field by field."""

import ctypes
import functools
from ctypes import c_int, c_size_t, c_void_p
from typing import Any

from pumice._library import library_path

# Where the calls that Python makes stand in PJRT_Api, in bytes.
SLOT_OFFSETS = {
    "Error_Destroy": 40,
    "Error_Message": 48,
    "Event_Destroy": 80,
    "Event_Await": 104,
    "Client_Create": 120,
    "Client_Destroy": 128,
    "Client_AddressableDevices": 168,
    "Client_LookupDevice": 176,
    "Client_Compile": 200,
    "Client_BufferFromHostBuffer": 216,
    "Executable_Destroy": 360,
    "LoadedExecutable_Destroy": 440,
    "LoadedExecutable_GetExecutable": 448,
    "LoadedExecutable_Execute": 480,
    "Buffer_Destroy": 504,
    "Buffer_ToHostBuffer": 600,
}

_Function = ctypes.CFUNCTYPE(c_void_p, c_void_p)


class PumiceError(Exception):
    """A failure whose message is written for the user."""


class ExtensionBase(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("type", c_int), ("next", c_void_p))


def struct(**fields: Any) -> Any:
    """Returns a struct of its size, an empty chain of extensions, and then these ctypes values in order."""
    layout = [("struct_size", c_size_t), ("extension_start", c_void_p)]
    layout += [(name, type(value)) for name, value in fields.items()]
    kind = type("Struct", (ctypes.Structure,), {"_fields_": layout})
    return kind(ctypes.sizeof(kind), None, *fields.values())


def array(kind: Any, items: Any) -> Any:
    """Returns a pointer to a C array of `items`, which it keeps alive."""
    return ctypes.cast((kind * len(items))(*items), ctypes.POINTER(kind))


@functools.cache
def _api() -> int:
    get_api = ctypes.CDLL(library_path()).GetPjrtApi
    get_api.restype = c_void_p
    return int(get_api())


def _slot(name: str) -> int:
    return c_size_t.from_address(_api() + SLOT_OFFSETS[name]).value


def find_extension(extension_type: int) -> int:
    """Returns the address of an entry on the API's chain."""
    address = c_void_p.from_address(_api() + ctypes.sizeof(c_size_t)).value
    while address:
        entry = ExtensionBase.from_address(address)
        if entry.type == extension_type:
            return address
        address = entry.next
    raise PumiceError(f"{library_path()} is a PJRT plugin, but not Pumice")


def invoke(function: int, args: Any) -> Any:
    """Calls the function at an address, raises the error that it returns, and gives `args` back."""
    if error := _Function(function)(ctypes.byref(args)):
        text = struct(error=c_void_p(error), message=c_void_p(), message_size=c_size_t())
        _Function(_slot("Error_Message"))(ctypes.byref(text))
        message = ctypes.string_at(text.message, text.message_size).decode(errors="replace")
        _Function(_slot("Error_Destroy"))(ctypes.byref(struct(error=c_void_p(error))))
        raise PumiceError(message)
    return args


def call(name: str, /, **fields: Any) -> Any:
    """Calls PJRT_<name>, and returns its struct with the outputs filled in."""
    return invoke(_slot(name), struct(**fields))
