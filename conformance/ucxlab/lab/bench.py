"""Times real UCX. The loops are in native/tap.c: thread CPU time, best of 15 runs."""
from collections.abc import Iterator

from .gen_gpus import place
from .host import Json, complete
from .pair import Probe, two_hosts


def ib_host(name: str, hcas: int) -> Json:
    return complete({"hostname": name, "netdevs": [{"name": "eth0", "addrs": [f"192.0.2.{ord(name[-1])}/24"]}],
                     "hcas": [{"model": "ConnectX-7", "numa": i // 4, "ports": [{"speed": "NDR"}]}
                              for i in range(hcas)]})


def roce_host(name: str, hcas: int) -> Json:
    n = ord(name[-1])
    return complete({"hostname": name,
                     "hcas": [{"model": "ConnectX-7", "numa": i // 4, "ports": [
                         {"link_layer": "Ethernet", "speed": "NDR", "netdevs": [f"rail{i}"]}]} for i in range(hcas)],
                     "netdevs": [{"name": f"rail{i}", "mtu": 9000, "speed": 400000, "addrs": [f"10.{i}.{n}.2/24"]}
                                 for i in range(hcas)],
                     "routes": [f"10.{i}.0.0/16 via 10.{i}.{n}.1 dev rail{i}" for i in range(hcas)]})


def gpu_host(name: str, count: int) -> Json:
    """Each GPU shares a PCI switch with an InfiniBand adapter."""
    gpus = [{"model": "H100"} for _ in range(count)]
    hcas = [{"model": "ConnectX-7", "ports": [{"speed": "NDR"}]} for _ in range(count)]
    place("switches", 2, [gpus, hcas], [])
    return complete({"hostname": name, "gpus": gpus, "hcas": hcas,
                     "netdevs": [{"name": "eth0", "addrs": [f"192.0.2.{ord(name[-1])}/24"]}]})


PAIRS = {f"{kind}{count}": (make("a", count), make("b", count))
         for kind, make, counts in (("ib", ib_host, (1, 8)), ("roce", roce_host, (1, 8)), ("gpu", gpu_host, (8,)))
         for count in counts}


def job(name: str) -> tuple[list[str], Json | None]:
    """The features, and what the process did with CUDA."""
    if name.startswith("gpu"):
        return ["am", "rma", "device"], {"visible": None, "contexts": [0], "current": 0}
    return ["tag"], None


def measure(name: str) -> Iterator[tuple[str, float]]:
    """Yields what was timed between the hosts of that pair, and its nanoseconds."""
    with two_hosts(*PAIRS[name]) as (a, b), Probe(a, {}) as probe, Probe(b, {}) as peer:
        features, cuda = job(name)
        local, remote = (side("open", features=features, cuda=cuda) for side in (probe, peer))
        index = next(r["index"] for r in local["resources"] if r["tl"] == "rc_mlx5")
        targets = [r["device_addr"] for r in remote["resources"] if r["tl"] == "rc_mlx5"]
        yield "uct_ib_address_unpack", probe("time_device_unpack", address=targets[0], n=200000)["ns"]
        verdicts = probe("reach", queries=[{"local": index, "device_addr": t} for t in targets])["answers"]
        for reachable, target in {v["reachable"]: t for v, t in zip(verdicts, targets, strict=True)}.items():
            yield ("uct_iface_is_reachable_v2" + ("" if reachable else "/refusal"),
                   probe("time_reach", local=index, device_addr=target, n=20000 if reachable else 200)["ns"])
        yield "ucp_address_unpack", probe("time_unpack", address=remote["address"], n=2000)["ns"]
        yield ("ucp_wireup_select_lanes",
               probe("connect", address=remote["address"], repeat=200 // len(targets) ** 2)["ns"])


def main(names: list[str]) -> None:
    for name in names or PAIRS:
        for what, nanoseconds in measure(name):
            print(f"{name:6} {what:34} {nanoseconds:12.2f} ns", flush=True)
