"""Writes a sysfs tree of mlx5 InfiniBand adapters, laid out as the kernel does: sysfs.py ROOT PORTS."""

import sys
from pathlib import Path

COUNTERS = """VL15_dropped excessive_buffer_overrun_errors link_downed link_error_recovery local_link_integrity_errors
multicast_rcv_packets multicast_xmit_packets port_rcv_constraint_errors port_rcv_data port_rcv_errors port_rcv_packets
port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_constraint_errors port_xmit_data
port_xmit_discards port_xmit_packets port_xmit_wait symbol_error unicast_rcv_packets unicast_xmit_packets""".split()

DRIVER_COUNTERS = """duplicate_request implied_nak_seq_err lifespan local_ack_timeout_err out_of_buffer out_of_sequence
packet_seq_err req_cqe_error req_cqe_flush_error req_remote_access_errors req_remote_invalid_request resp_cqe_error
resp_cqe_flush_error resp_local_length_error resp_remote_access_errors rnr_nak_retry_err roce_adp_retrans
roce_adp_retrans_to roce_slow_restart roce_slow_restart_cnps roce_slow_restart_trans rx_atomic_requests rx_dct_connect
rx_icrc_encapsulated rx_read_requests rx_write_requests""".split()


def write_tree(root: Path, ports: int, driver_counters: bool = True) -> None:
    (root / "sys/class/infiniband").mkdir(parents=True)
    for n in range(ports):
        address, guid = f"0000:{0x18 + 0x10 * n:02x}:00.0", f"0002:c903:0000:{n + 1:04x}"
        function = f"devices/pci0000:{0x17 + 0x10 * n:02x}/{address}"
        port = {
            "state": "4: ACTIVE",
            "phys_state": "5: LinkUp",
            "rate": "400 Gb/sec (4X NDR)",
            "link_layer": "InfiniBand",
            "lid": hex(n + 2),
            "sm_lid": "0x1",
            "gids/0": f"fe80:0000:0000:0000:{guid}",
            **{f"counters/{c}": "230442669431" if c.endswith(("data", "packets")) else "0" for c in COUNTERS},
            **{f"hw_counters/{c}": "0" for c in DRIVER_COUNTERS if driver_counters},
        }
        device = {"fw_ver": "28.41.1000", "board_id": "MT_0000000838", "hca_type": "MT4129", "node_guid": guid}
        device |= {f"ports/1/{name}": text for name, text in port.items()}
        files = {f"infiniband/mlx5_{n}/{name}": text for name, text in device.items()}
        for which in ("current", "max"):
            files |= {f"{which}_link_speed": "32.0 GT/s PCIe", f"{which}_link_width": "16"}
        for kind, total in (("correctable", "COR"), ("nonfatal", "NONFATAL"), ("fatal", "FATAL")):
            files[f"aer_dev_{kind}"] = f"TOTAL_ERR_{total} 0"
        for name, text in files.items():
            path = root / "sys" / function / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        (root / f"sys/{function}/infiniband/mlx5_{n}/device").symlink_to(f"../../../{address}")
        (root / f"sys/class/infiniband/mlx5_{n}").symlink_to(f"../../{function}/infiniband/mlx5_{n}")


if __name__ == "__main__":
    write_tree(Path(sys.argv[1]), int(sys.argv[2]))
