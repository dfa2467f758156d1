#!/usr/bin/env python3
"""check.py SNAPSHOT TRANSPORT HEX...: judges peers' device addresses through ctypes."""
import ctypes as C
import sys
from pathlib import Path

FROM_SNAPSHOT, SCOPE_NETWORK = 1, 0


class Peer(C.Structure):
    _fields_ = [("device_address", C.c_char_p), ("device_length", C.c_size_t),
                ("iface_address", C.c_char_p), ("iface_length", C.c_size_t)]


class Config(C.Structure):
    _fields_ = [("size", C.c_uint32), ("source", C.c_uint32), ("gda_policy", C.c_uint32), ("features", C.c_uint32),
                ("ucx_version", C.c_char_p), ("settings", C.POINTER(C.c_char_p)),
                ("snapshot", C.c_char_p), ("snapshot_length", C.c_size_t),
                ("transport", C.c_uint32), ("prefix_length", C.c_uint32), ("own", Peer), ("netdev", C.c_char_p),
                ("routes", C.c_void_p), ("route_count", C.c_size_t)]


class Verdict(C.Structure):
    _fields_ = [("answer", C.c_uint16), ("reason", C.c_uint16), ("detail", C.c_uint32),
                ("local", C.c_uint64 * 2), ("remote", C.c_uint64 * 2)]


library = C.CDLL("libreachwire.so.1")
text = C.create_string_buffer(1024)
text_size = C.c_size_t(len(text))


def require(status: int) -> None:
    if status:
        library.reachwire_status_text(status, text, text_size, None)
        sys.exit(text.value.decode())


def main(path: str, transport: str, addresses: list[str]) -> None:
    snapshot = Path(path).read_bytes()
    config = Config(size=C.sizeof(Config), source=FROM_SNAPSHOT, snapshot=snapshot, snapshot_length=len(snapshot))
    view, iface = C.c_uint64(), C.c_uint32()
    if library.reachwire_open(C.byref(config), C.byref(view), text, text_size):
        sys.exit(f"{path}: {text.value.decode()}")
    number = library.reachwire_transport_named(transport.encode())
    require(library.reachwire_find_iface(view, number, None, C.byref(iface)))

    packed = [bytes.fromhex(address) for address in addresses]
    peers = (Peer * len(packed))(*(Peer(address, len(address)) for address in packed))
    verdicts = (Verdict * len(packed))()
    require(library.reachwire_check_many(view, iface, SCOPE_NETWORK, peers, C.c_size_t(len(peers)), verdicts))
    for address, verdict in zip(addresses, verdicts, strict=True):
        require(library.reachwire_verdict_text(C.byref(verdict), text, text_size, None))
        print(f"{address}: {text.value.decode()}")
    require(library.reachwire_close(view))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
