"""Asks real NCCL what it chooses on one fake host, and between two."""
import collections
import itertools
import os
import queue
import re
import subprocess
import sys
import threading
from pathlib import Path

from lab import build as ucx_build
from lab.host import Env, Json, complete
from lab.sandbox import Sandbox

from . import build

STEP_SECONDS = 300
# None of these bears on a choice. They make NCCL tell what it does, connect at once, and allocate little.
LAB_SETTINGS = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": os.environ.get("NCCLLAB_LOG", "INIT,NET,BOOTSTRAP"),
                "NCCL_RUNTIME_CONNECT": "0", "NCCL_RAS_ENABLE": "0", "NCCL_CUMEM_HOST_ENABLE": "0",
                "NCCL_BUFFSIZE": "65536", "NCCL_LL_BUFFSIZE": "65536", "NCCL_LL128_BUFFSIZE": "153600",
                "NCCL_WORK_FIFO_BYTES": "65536"}


class Crashed(Exception):
    """The probe died. Early releases do on some settings and on unlike hosts; so does any that lacks a fake."""


def add_bus(sysfs: Path, function: Path) -> None:
    """NCCL finds a PCI function by way of its bus."""
    bus = function.parent / "pci_bus" / function.name.rsplit(":", 1)[0]
    if not bus.exists():
        bus.mkdir(parents=True)
        (sysfs / "class/pci_bus" / bus.name).symlink_to(os.path.relpath(bus, sysfs / "class/pci_bus"))


class Machine(Sandbox):
    """A fake host whose sysfs also has what NCCL reads and UCX does not."""

    def __init__(self, host: Json) -> None:
        super().__init__(host)
        sysfs = Path(f"/proc/{self.pid}/root/sys")
        (sysfs / "class/pci_bus").mkdir()
        for link in list(sysfs.glob("bus/pci/devices/*")):
            function = Path(os.path.normpath(link.parent / link.readlink()))
            (function / "subsystem").symlink_to("/sys/bus/pci")
            for bridge in itertools.takewhile(lambda folder: "." in folder.name, function.parents):
                add_bus(sysfs, bridge)
                # A bridge is as fast as any device below it.
                for name, text in {"class": "0x060400\n", "max_link_speed": "64.0 GT/s PCIe\n",
                                   "max_link_width": "16\n", "numa_node": (function / "numa_node").read_text()}.items():
                    (bridge / name).write_text(text)
            add_bus(sysfs, function)
            # NCCL takes function 0 of a bus for the card. On a virtual machine's one bus, that is the host bridge.
            if not (card := function.with_name(function.name[:-4] + "00.0")).exists():
                card.mkdir()
                (card / "subsystem").symlink_to("/sys/bus/pci")
                (card / "class").write_text("0x060000\n")
                (card / "numa_node").write_text((function / "numa_node").read_text())
        for path, text in self.card_guids(super().facts()["sysfs"]).items():
            (sysfs / path).write_text(text)
        # Early releases look for nvidia_peermem where it registers with the RDMA core.
        if host.get("nvidia", {}).get("peermem"):
            (sysfs / "kernel/mm/memory_peers/nv_mem").mkdir(parents=True)
            (sysfs / "kernel/mm/memory_peers/nv_mem/version").touch()
        # The kernel has a type for every slot of a GID table, and fails only the reading of an empty one.
        for gid in sysfs.glob("class/infiniband/*/ports/*/gids/*"):
            types = gid.parent.parent / "gid_attrs/types"
            types.mkdir(parents=True, exist_ok=True)
            (types / gid.name).touch()

    @staticmethod
    def card_guids(tree: Json) -> dict[str, str]:
        """The functions of a card have one system image GUID, by which early releases merge its ports."""
        first: dict[str, str] = {}
        return {path: first.setdefault(path.split("/infiniband/")[0][:-1], text)
                for path, text in tree.items() if path.endswith("/sys_image_guid")}

    def facts(self) -> Json:
        facts = super().facts()
        facts["sysfs"].update(self.card_guids(facts["sysfs"]))
        return facts

    def start(self, release: str, env: Env, *arguments: object) -> subprocess.Popen:
        self.fakes["LD_LIBRARY_PATH"] = str(ucx_build.release() / "lib")
        return self.popen([*build.probe(release), *arguments], {"PATH": os.environ["PATH"], **LAB_SETTINGS, **env},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace")


def shown(log: str) -> str:
    if "NCCLLAB_LOG" in os.environ:
        print(log, end="", file=sys.stderr)
    return log


def queue_pairs(log: str) -> dict[int, Json]:
    found = {int(number): {"device": device, "pkey_index": int(pkey), "mtu": None, "gid_index": None}
             for number, device, pkey in re.findall(r"^qp (\d+) init (\S+) pkey_index (\d+)", log, re.M)}
    for number, peer, mtu, gid in re.findall(r"^qp (\d+) ready peer (\d+) mtu (\d+) gid_index (\S+)", log, re.M):
        found.get(int(number), {}).update(peer=int(peer), mtu=int(mtu), gid_index=None if gid == "-1" else int(gid))
    return found


def listed_ports(log: str) -> list[str]:
    using = re.search(r"NET/IB : Using(.*); OOB", log)
    return re.findall(r"\[\d+\] ?([^\s:={]+:\d+)[-:\d]*/", using[1]) if using else []


def ports(machine: Machine, release: str, env: Env) -> Json:
    """Each port that NCCL lists, as it connects it to itself."""
    probe = machine.start(release, env, "ports")
    log = shown(probe.communicate()[0])
    if probe.returncode not in (0, 1):
        raise Crashed(log[-2000:])
    first: dict[str, Json] = {}
    for qp in queue_pairs(log).values():
        first.setdefault(qp["device"], qp).pop("peer", None)
    interface = re.search(r"; OOB ([^:]+):", log)
    return {"nics": [first.get(device, {"device": device}) for device in listed_ports(log)],
            "bootstrap": interface and interface[1]}


def converse(probes: list[subprocess.Popen]) -> tuple[list[dict[str, str]], str | None]:
    """Lets both hosts go from step to step. Returns each one's log by step, and the step that failed, if any."""
    lines: queue.Queue[tuple[int, str | None]] = queue.Queue()

    def read(side: int) -> None:
        for line in probes[side].stdout:
            lines.put((side, shown(line)))
        lines.put((side, None))

    readers = [threading.Thread(target=read, args=[side]) for side in (0, 1)]
    logs: list[dict[str, str]] = [collections.defaultdict(str), collections.defaultdict(str)]
    for reader in readers:
        reader.start()
    try:
        for step in ("bootstrap", "collectives", "sends"):
            statuses: list[str] = []
            while len(statuses) < 2:
                side, line = lines.get(timeout=STEP_SECONDS)
                logs[side][step] += line or ""
                if line and line.startswith("step "):
                    statuses.append(line.split()[2])
                elif line is None and f"step {step} " not in logs[side][step]:
                    raise Crashed(logs[side][step][-2000:])
                # After an error in one rank the others wait for ever.
                if step != "bootstrap" and (set(statuses) - {"0"} or FATAL.search(line or "")):
                    return logs, step
            if set(statuses) != {"0"}:
                return logs, step
            reply = re.search(r"^id (\w+)", logs[0][step], re.M)[1] if step == "bootstrap" else ""
            for probe in probes:
                print(reply, file=probe.stdin, flush=True)
        return logs, None
    finally:
        for probe, reader in zip(probes, readers, strict=True):
            probe.kill()
            reader.join()
            probe.wait()


FATAL = re.compile(r"\[Async thread\]|Failed to execute operation|is incompatible with the local|wrong type")
CHANNEL = re.compile(r"Channel \d+/\d+ : (\d+)\[\w+\] -> (\d+)\[\w+\] \[(send|receive)\] via NET/(\w+)/(\d+)(\S*)")


def side_of_job(logs: dict[str, str], first_rank: int, gpus: int) -> Json:
    log = "".join(logs.values())
    bootstrap = re.search(r"Bootstrap ?: Using ([^:]+):(\S+?)(?:%\S+)?<", log)
    network = re.search(r"Using network (\w+)", log)
    names = dict(re.findall(r"GPU Direct RDMA \w+ for HCA (\d+) '(.*)'", log))
    # A GPU receives another's sends on its own adapters.
    adapters: list[dict[str, bool]] = [{} for _ in range(gpus)]
    for _, rank, direction, kind, device, flags in CHANNEL.findall(logs["sends"]):
        if direction == "receive" and kind == "IB":
            adapters[int(rank) - first_rank][names[device]] = "GDRDMA" in flags
    return {"ports": listed_ports(log), "bootstrap": bootstrap and bootstrap[1], "address": bootstrap and bootstrap[2],
            "network": network and network[1], "gpus": [dict(sorted(own.items())) for own in adapters]}


def job(a: Machine, b: Machine, release: str, env_a: Env, env_b: Env) -> Json:
    """A job on every GPU of both hosts: the ports that its collectives connect, and those that its sends do."""
    gpus = [len(machine.host["gpus"]) for machine in (a, b)]
    namespace = f"/proc/{a.pid}/ns/net"
    logs, failed = converse([a.start(release, env_a, "job", 0, sum(gpus), namespace),
                             b.start(release, env_b, "job", gpus[0], sum(gpus), namespace)])
    answer = {"a": side_of_job(logs[0], 0, gpus[0]), "b": side_of_job(logs[1], gpus[0], gpus[1]), "failed": failed}
    for step in ("collectives", "sends"):
        own, others = (queue_pairs(log[step]) for log in logs)
        pairs = {(qp["device"], qp["gid_index"], others[qp["peer"]]["device"], others[qp["peer"]]["gid_index"])
                 for qp in own.values() if "peer" in others.get(qp.get("peer"), {})}
        answer[step] = [dict(zip(("a", "gid_a", "b", "gid_b"), pair, strict=True)) for pair in sorted(pairs, key=str)]
    if failed:
        # The fake verbs lack ibv_query_port_speed, at which NCCL warns and goes on.
        warnings = {text for log in logs for text in re.findall(r"NCCL WARN (.*)", log[failed])}
        answer["warnings"] = sorted(text for text in warnings if "ibv_query_port_speed" not in text)
    return answer


def described_job(a: Json, b: Json, release: str, env_a: Env, env_b: Env) -> Json:
    with Machine(complete(a)) as first, Machine(complete(b)) as second:
        return job(first, second, release, env_a, env_b)
