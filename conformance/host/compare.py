"""compare.py OUT: holds the snapshots that ./guest took against the tools' output beside them."""

import ipaddress
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = Any
Comparison = tuple[str, object, object]

PORT_STATES = {"PORT_DOWN": "down", "PORT_INIT": "init", "PORT_ARMED": "armed", "PORT_ACTIVE": "active"}
LANE_SPEEDS = {"2.5": "SDR", "5.0": "DDR", "10.0": "QDR", "14.0": "FDR", "25.0": "EDR"}


def load(path: Path) -> Json:
    return json.loads(path.read_text())


def verbs(snapshot: Json, devinfo: str) -> Iterator[Comparison]:
    """The guests have one device with one port."""
    said = dict(re.findall(r"^\s*(\w+):\s+(\S+)", devinfo, re.MULTILINE))
    (device,) = snapshot["devices"]
    (port,) = device["ports"]
    yield "name", device["name"], said["hca_id"]
    yield "accessible", device["accessible"], True
    for key in ("node_guid", "sys_image_guid"):
        yield key, device[key], said[key]
    yield "vendor", device["vendor_oui"], int(said["vendor_id"], 16)
    yield "part", device["part_id"], int(said["vendor_part_id"])
    yield "srq", device["srq"], int(said["max_srq"]) > 0
    yield "state", port["state"], PORT_STATES[said["state"]]
    yield "phys_state", port["phys_state"], said["phys_state"].lower()
    yield "link_layer", port["link_layer"], said["link_layer"].lower()
    yield "width", f"{port['width']}X", said["active_width"]
    yield "speed", port["speed"], LANE_SPEEDS[said["active_speed"]]
    numbers = {"number": "port", "active_mtu": "active_mtu", "lid": "port_lid", "sm_lid": "sm_lid"}
    for ours, theirs in numbers.items():
        yield ours, port[ours], int(said[theirs])
    yield "lmc", port["lmc"], int(said["port_lmc"], 16)
    gids = re.findall(r"GID\[\s*(\d+)\]:\s+(\S+), RoCE (v\d)", devinfo)
    yield "gids", [(g["index"], ipaddress.ip_address(g["gid"]), g["version"]) for g in port["gids"]], [
        (int(index), ipaddress.ip_address(gid), version) for index, gid, version in gids
    ]


def netdevs(snapshot: Json, links: Json) -> Iterator[Comparison]:
    yield "interfaces", [n["name"] for n in snapshot["netdevs"]], [link["ifname"] for link in links]
    for ours, link in zip(snapshot["netdevs"], links, strict=False):
        info = link.get("linkinfo", {})
        kind, data = info.get("info_kind"), info.get("info_data", {})
        theirs = {
            "index": link["ifindex"],
            "type": link["link_type"],
            "mac": link["address"],
            "mtu": link["mtu"],
            "up": "UP" in link["flags"],
            "running": link["operstate"] in ("UP", "UNKNOWN"),
            "kind": kind,
            "master": link.get("master"),
            "parent": f"if{link['link_index']}" if "link_index" in link else link.get("link"),
            "vlan": data["id"] if kind == "vlan" else None,
            "vrf_table": str(data["table"]) if kind == "vrf" else None,
        }
        yield ours["name"], {key: ours.get(key) for key in theirs}, theirs
        addresses = [f"{a['local']}/{a['prefixlen']}" for a in link["addr_info"]]
        yield f"{ours['name']} addresses", ours["ipv4"] + ours["ipv6"], addresses


def without_blanks(**members: object) -> Json:
    return {key: value for key, value in members.items() if value}


def hop(said: Json) -> Json:
    gateway = said.get("gateway") or said.get("via", {}).get("host")
    return without_blanks(dev=said.get("dev"), gateway=gateway, linkdown="linkdown" in said["flags"])


def route(said: Json, anywhere: str) -> Json:
    return hop(said) | without_blanks(
        dst=str(ipaddress.ip_network(anywhere if said["dst"] == "default" else said["dst"])),
        type=said.get("type"),
        table=said.get("table"),
        src=said.get("prefsrc"),
        metric=said.get("metric"),
        nexthops=[hop(h) for h in said.get("nexthops", [])],
    )


def rule(said: Json) -> Json:
    selectors = {
        "not": "not" in said,
        "from": said["src"] != "all" and f"{said['src']}/{said['srclen']}",
        "to": "dst" in said and f"{said['dst']}/{said['dstlen']}",
        "oif": said.get("oif"),
        "other": "fwmark" in said and f"fwmark {said['fwmark']}",
        "table": said.get("table") != "main" and said.get("table"),
        "l3mdev": "l3mdev" in said,
        "action": said.get("action"),
    }
    return {"priority": said["priority"]} | without_blanks(**selectors)


def view(out: Path, name: str) -> Iterator[Comparison]:
    snapshot, devinfo = load(out / f"{name}.json"), (out / f"{name}.devinfo").read_text()
    yield "warnings", (out / f"{name}.stderr").read_text(), ""
    if name.endswith("locked-out"):
        (device,) = snapshot["devices"]
        yield "ibv_devinfo opens it", "hca_id" in devinfo, False
        yield "accessible", device["accessible"], False
        yield "MTU is unknown", "active_mtu" in device["ports"][0], False
    else:
        yield from verbs(snapshot, devinfo)
    yield from netdevs(snapshot, load(out / f"{name}.addr"))
    for family, anywhere in (("4", "0.0.0.0/0"), ("6", "::/0")):
        theirs = [route(r, anywhere) for r in load(out / f"{name}.routes{family}")]
        yield f"IPv{family} routes", snapshot[f"ipv{family}"]["routes"], theirs
    yield "rules", snapshot["ipv4"]["rules"], [rule(r) for r in load(out / f"{name}.rules")]


def pod(out: Path, node: str) -> Iterator[Comparison]:
    inside, by_pid, as_user = (load(out / f"{node}.{name}.json") for name in ("pod", "pid", "pid-as-user"))
    gids = inside["devices"][0]["ports"][0]["gids"]
    yield "the GID table has a gap", gids[-1]["index"] >= len(gids), True
    yield "the pod's GIDs", [g["netdev"] for g in gids[-2:]], ["net1", "net1"]
    yield "node", inside["pod"]["node"], f"node-{node}"
    yield "environment", inside["ucx"]["env"], {"UCX_TLS": "rc"}
    for key in ("pod", "devices", "netdevs", "ipv4", "ipv6", "sysctls", "ucx"):
        yield f"--pid {key}", by_pid[key], inside[key]
    yield "--pid namespace", by_pid["process"]["net_ns"], inside["process"]["net_ns"]
    yield "--pid user", by_pid["process"]["uid"], 65534
    yield "--pid without root has no routes", {"netdevs", "ipv4"} & set(as_user), set()
    yield "and says so", "only root can enter" in (out / f"{node}.pid-as-user.stderr").read_text(), True


def next_hop_objects(out: Path, node: str) -> Iterator[Comparison]:
    (found,) = (r for r in load(out / f"{node}.objects.json")["ipv4"]["routes"] if r["dst"] == "10.11.0.0/16")
    yield "next hops", found.get("nexthops"), [{"dev": "bond0", "gateway": "10.3.0.253"}]


def ucx(out: Path, node: str) -> Iterator[Comparison]:
    said = re.findall(r"Library version: (\S+)", (out / f"{node}.ucx").read_text())
    yield "version", [load(out / f"{node}.root.json")["ucx"].get("version")], said


def checks(out: Path, node: str) -> Iterator[Comparison]:
    for name, status in (("good", 0), ("good-as-user", 0), ("wrong-gid", 1)):
        yield f"{name} exit status", int((out / f"{node}.{name}.status").read_text()), status
        yield f"{name} ucx_connects", load(out / f"{node}.{name}.check")["ucx_connects"], status == 0


def main(out: Path) -> int:
    failures = 0
    for node in "ab":
        groups = {name: view(out, f"{node}.{name}") for name in ("root", "user", "locked-out", "pod")}
        groups |= {group.__name__: group(out, node) for group in (next_hop_objects, ucx, checks)}
        groups["pod, also by --pid"] = pod(out, node)
        for name, group in groups.items():
            comparisons = list(group)
            wrong = [c for c in comparisons if c[1] != c[2]]
            print(f"{node} {name}: {len(comparisons) - len(wrong)} of {len(comparisons)} agree")
            for what, ours, theirs in wrong:
                print(f"  {what}:\n    reachwire: {ours}\n    expected:  {theirs}")
            failures += len(wrong)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
