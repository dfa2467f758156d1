"""Records corpora: generated hosts and settings go to NCCL, and its answers go to gzipped JSON lines."""
import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

from lab import gen_gpus, gen_pairs
from lab.host import Env, Json
from lab.record import Group, write

from . import build, machines, run


def port_settings(r: Random, host: Json) -> dict[str, list[str]]:
    names = [hca["name"] for hca in host["hcas"]] or ["mlx5_0"]
    some = ",".join(name + r.choice(["", "", ":1", ":2"]) for name in r.sample(names, r.randint(1, len(names))))
    netdev = r.choice(host["netdevs"])["name"]
    return {
        "IB_HCA": [some, "=" + some, "^" + some, "^=" + some, "mlx5", "=mlx5", "mlx5_1", "mlx5_99",
                   "^", "", f"{some} "],
        "IB_GID_INDEX": ["0", "1", "2", "3", "5", "-1", "0x3", "auto"],
        "IB_ROCE_VERSION_NUM": ["1", "2"],
        "IB_ADDR_FAMILY": ["AF_INET", "AF_INET6"],
        "IB_ADDR_RANGE": ["10.0.0.0/16", "10.1.0.0/16", "10.0.0.0/8", "172.16.0.0/12", "fd00:1::/32", "10.1.0.0"],
        "IB_PKEY": ["0", "1"],
        "IB_PKEY_VALUE": ["0xffff", "0x7fff", "0x8012", "0x12"],
        "IB_MERGE_NICS": ["0"],
        "SOCKET_IFNAME": [netdev, "=" + netdev, "^" + netdev, netdev[:2], netdev[:1], "^lo,docker", "nosuch0"],
        "SOCKET_FAMILY": ["AF_INET", "AF_INET6"],
    }


JOB_SETTINGS = {
    "CROSS_NIC": ["0", "0", "1"], "PXN_DISABLE": ["1"], "P2P_PXN_LEVEL": ["0", "1"], "IB_MERGE_NICS": ["0"],
    "NET_GDR_LEVEL": ["LOC", "PIX", "PHB", "SYS", "0", "5"], "NET_MERGE_LEVEL": ["LOC", "PIX"],
    "DMABUF_ENABLE": ["0"], "P2P_DISABLE": ["1"], "IB_DISABLE": ["1"], "NET": ["IB", "Socket"],
}


def some_of(r: Random, choices: dict[str, list[str]], most: int) -> Env:
    return {"NCCL_" + name: r.choice(choices[name]) for name in r.sample(sorted(choices), r.randint(1, most))}


def compute_ports(host: Json) -> Env:
    """What the vendor's guide sets: the ports that are on neither the storage nor the management network."""
    names = [hca["name"] for hca in host["hcas"]
             if all(name.startswith(("rail", "ib")) and not name.startswith("ibs")
                    for name in hca["ports"][0]["netdevs"])]
    return {"NCCL_IB_HCA": "=" + ",".join(names)}


@contextlib.contextmanager
def left_out_on_crash(group: Group, release: str, env: Env) -> Iterator[None]:
    try:
        yield
    except run.Crashed as crash:
        if release == build.RELEASES[0]:
            raise
        print(f"{group.name}: left out, since NCCL {release} crashed with {env}:\n{crash}", file=sys.stderr)


def ports(r: Random, group: Group, release: str) -> Iterator[Json]:
    vendor = group.number % 2 == 0
    pair = machines.hosts(r, group.name, group.number // 2) if vendor else gen_pairs.hosts(r, group.name)
    host = pair[r.randrange(2)]
    with run.Machine(host) as machine:
        case = {"host": group.remember(machine)}
        for env in [{}] + [some_of(r, port_settings(r, host), 3) for _ in range(4)]:
            with left_out_on_crash(group, release, env):
                yield {**case, "env": env, **run.ports(machine, release, env)}


def gpu_hosts(r: Random, name: str) -> tuple[Json, Json, list[str]]:
    """Two of ucxlab's hosts with GPUs. NCCL does not start without NVML, and eight GPUs take it long."""
    while True:
        a, b, tags = gen_gpus.hosts(r, name)
        if tags[0] not in ("same-host", "containers", "no-gpus") and all(
                host["nvidia"]["nvml"] and len(host["gpus"]) < 8 for host in (a, b)):
            return a, b, tags


def jobs(r: Random, group: Group, release: str) -> Iterator[Json]:
    vendor = group.number % 2 == 0
    a, b, tags = machines.hosts(r, group.name, group.number // 2) if vendor else gpu_hosts(r, group.name)
    with run.Machine(a) as first, run.Machine(b) as second:
        case = {"tags": tags, "host_a": group.remember(first), "host_b": group.remember(second)}
        named = compute_ports(a)
        for env in ({}, named | some_of(r, JOB_SETTINGS, 2) if group.number >= 2 * len(machines.SHAPES) else named,
                    some_of(r, JOB_SETTINGS | port_settings(r, a), 3)):
            with left_out_on_crash(group, release, env):
                yield {**case, "env": env, **run.job(first, second, release, env, env)}


CORPORA = {"ports": ports, "jobs": jobs}


def line(row: Json) -> str:
    return json.dumps(row, separators=(",", ":")) + "\n"


def main(corpus: str, out: Path, release: str, seed: str, groups: int) -> None:
    cases, hosts = [], []
    for number in range(groups):
        group = Group(f"{corpus}-{seed}-{number}", number, [])
        cases += [line({"id": f"{group.name}.{i}", "nccl": release, **case})
                  for i, case in enumerate(CORPORA[corpus](Random(group.name), group, release))]
        hosts += [line({"id": host_id, **facts}) for host_id, facts in group.hosts.items()]
    write(out / release / f"{corpus}.jsonl.gz", cases)
    write(out / release / f"{corpus}.hosts.jsonl.gz", hosts)
