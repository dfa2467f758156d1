"""Reads and writes C structs in this process, using the layouts that dwarf.py extracted."""
import ctypes as C
import math
from collections.abc import Container, Iterator
from typing import Any

Layout = dict[str, Any]
LAYOUTS: dict[str, Layout] = {}
SCALARS = {("unsigned", 1): C.c_uint8, ("unsigned", 2): C.c_uint16, ("unsigned", 4): C.c_uint32,
           ("unsigned", 8): C.c_uint64, ("signed", 1): C.c_int8, ("signed", 2): C.c_int16,
           ("signed", 4): C.c_int32, ("signed", 8): C.c_int64, ("float", 4): C.c_float, ("float", 8): C.c_double}


def load(layout: Layout, address: int) -> Any:
    if layout["kind"] == "text":
        return C.string_at(address, layout["size"]).split(b"\0")[0].decode(errors="replace")
    if layout["kind"] in ("struct", "array"):
        return View(layout, address)
    return SCALARS[layout["kind"], layout["size"]].from_address(address).value


class View:
    """A struct (fields as attributes) or an array (iterable). It passes to C as a pointer."""

    def __init__(self, layout: Layout, address: int) -> None:
        self.__dict__.update(_layout=layout, _address=address, _as_parameter_=C.c_void_p(address))

    def __getattr__(self, name: str) -> Any:
        if name not in self._layout.get("fields", {}):
            raise AttributeError(name)
        offset, layout = self._layout["fields"][name]
        return load(layout, self._address + offset)

    def __setattr__(self, name: str, value: bytes | float) -> None:
        offset, layout = self._layout["fields"][name]
        if isinstance(value, bytes):
            C.memmove(self._address + offset, value, min(len(value), layout["size"]))
        else:
            SCALARS[layout["kind"], layout["size"]].from_address(self._address + offset).value = value

    def __iter__(self) -> Iterator[Any]:
        item = self._layout["of"]
        return (load(item, self._address + o) for o in range(0, self._layout["size"], item["size"]))

    def __bytes__(self) -> bytes:
        return C.string_at(self._address, self._layout["size"])


def at(name: str, address: int, index: int = 0) -> View:
    return View(LAYOUTS[name], address + index * LAYOUTS[name]["size"])


def new(name: str, **fields: bytes | float) -> View:
    memory = C.create_string_buffer(LAYOUTS[name]["size"])
    view = View(LAYOUTS[name], C.addressof(memory))
    view.__dict__["_memory"] = memory
    for field, value in fields.items():
        setattr(view, field, value)
    return view


def address_of(view: View, field: str) -> int:
    return view._address + view._layout["fields"][field][0]


def plain(value: Any, skip: Container[str] = ()) -> Any:
    """The value as JSON data. JSON has no infinities, so those become "inf" or "nan"."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if not isinstance(value, View):
        return value
    if value._layout["kind"] == "array":
        return [plain(item, skip) for item in value]
    return {name: plain(getattr(value, name), skip) for name in value._layout["fields"] if name not in skip}
