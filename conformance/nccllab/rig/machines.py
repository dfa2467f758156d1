"""Seeded hosts in the shapes that vendors sell: compute rails beside storage and management ports."""
import itertools
from collections.abc import Callable
from random import Random

from lab import gen_pairs
from lab.host import Json, complete, roce_gids

ROCE_PLANS = ["flat", "subnet-per-rail", "routed", "routed", "dual-stack", "ipv6"]
FAULTS = ["port-down", "port-down", "no-address", "other-network", "other-subnet", "other-pkey", "slow-link"]


class Builder:
    """Host number n of a cluster. Devices get their PCI addresses and names in the order in which they are added."""

    def __init__(self, name: str, n: int, rails: str) -> None:
        self.n, self.rails, self.buses, self.rail_numbers = n, rails, itertools.count(0x10), itertools.count()
        self.host: Json = {"hostname": name, "gpus": [], "hcas": [], "routes": ["default via 192.0.2.1 dev eno1"],
                           "netdevs": [{"name": "docker0", "addrs": ["172.17.0.1/16"]},
                                       {"name": "eno1", "addrs": [f"192.0.2.{10 + n}/24"]}]}

    def function(self) -> str:
        return f"0000:{next(self.buses):02x}:00.0"

    def root_ports(self, numa: int) -> Callable[[], Json]:
        """Each call of the result gives a place on a root port of its own."""
        return lambda: {"bridges": [f"0000:{next(self.buses):02x}:01.0"], "numa": numa}

    def switch(self, place: Json) -> Callable[[], Json]:
        """Each call of the result gives a place on a downstream port of a new switch."""
        above, bus, slots = [*place["bridges"], self.function()], next(self.buses), itertools.count()
        return lambda: {"bridges": [*above, f"0000:{bus:02x}:{next(slots):02x}.0"], "numa": place["numa"]}

    def gpu(self, model: str, place: Json) -> None:
        self.host["gpus"].append({"model": model, "pci": self.function(), **place})

    def card(self, model: str, place: Json, *ports: Json) -> None:
        """A PCI function for each port."""
        address = self.function()
        for number, port in enumerate(ports):
            self.host["hcas"].append({"name": f"mlx5_{len(self.host['hcas'])}", "model": model, "ports": [port],
                                      "pci": f"{address[:-1]}{number}", **place})

    def ethernet(self, name: str, speed: str, width: int, addrs: list[str]) -> Json:
        self.host["netdevs"].append({"name": name, "mtu": 9000, "addrs": addrs})
        return {"link_layer": "Ethernet", "speed": speed, "width": width, "netdevs": [name]}

    def rail(self, speed: str, width: int = 4) -> Json:
        rail = next(self.rail_numbers)
        if self.rails == "ib":
            return {"speed": speed, "width": width}
        addrs, routes = gen_pairs.roce_addressing(self.rails, rail, self.n, f"rail{rail}")
        self.host["routes"] += routes
        return self.ethernet(f"rail{rail}", speed, width, addrs)

    def storage_card(self, model: str, speed: str, place: Json, number: int) -> None:
        """One port on the storage fabric, with IPoIB, and one on the in-band management network."""
        self.host["netdevs"].append({"name": f"ibs{number}", "type": "infiniband", "mtu": 2044,
                                     "addrs": [f"100.{127 - number}.0.{self.n}/16"]})
        self.card(model, place, {"speed": speed, "subnet_prefix": "fe80:0:0:5::", "netdevs": [f"ibs{number}"]},
                  self.ethernet(f"ens{number}f1", "EDR", 4, [f"198.18.{number}.{self.n}/24"]))


def dgx_a100(b: Builder) -> None:
    for tray, numa in enumerate([0, 0, 1, 1]):
        top = b.switch(b.root_ports(numa)())
        gpus, adapters = b.switch(top()), b.switch(top())
        for _ in range(2):
            b.gpu("A100", gpus())
            b.card("ConnectX-6", adapters(), b.rail("HDR"))
        if tray % 2:
            b.storage_card("ConnectX-6", "HDR", b.root_ports(numa)(), numa)


def dgx_h100(b: Builder) -> None:
    for index in range(8):
        top = b.switch(b.root_ports(index // 4)())
        b.gpu("H100", b.switch(top())())
        b.card("ConnectX-7", top(), b.rail("NDR"))
        if index % 4 == 0:
            b.storage_card("ConnectX-7", "NDR", b.root_ports(index // 4)(), index // 4)


def hgx(b: Builder) -> None:
    """A bonded management card is first in the list of devices."""
    b.card("ConnectX-6 Dx", b.root_ports(0)(), b.ethernet("bond0", "EDR", 1, [f"198.18.0.{b.n}/24"]))
    b.host["hcas"][0].update(name="mlx5_bond_0", lag=2)
    for tray in range(2):
        switch = b.switch(b.root_ports(tray)())
        for _ in range(2):
            b.gpu("H100", switch())
            b.card("BlueField-3", switch(), b.rail("NDR"))


def two_ports_a_gpu(b: Builder) -> None:
    for index in range(2):
        switch = b.switch(b.root_ports(index)())
        b.gpu("H100", switch())
        b.card("ConnectX-7", switch(), b.rail("HDR"), b.rail("HDR"))


def pcie_server(b: Builder) -> None:
    """No NVLink, and no switch."""
    for numa in range(2):
        for _ in range(2):
            b.gpu("L40S", b.root_ports(numa)())
        b.card("ConnectX-7", b.root_ports(numa)(), b.rail("NDR", 2))


def workstation(b: Builder) -> None:
    b.gpu("L40S", b.root_ports(0)())
    b.card("ConnectX-6", b.root_ports(0)(), b.rail("EDR"), b.rail("EDR"))


def pod(b: Builder) -> None:
    """A macvlan on each rail. The node's own GIDs are hidden, so the pod's start further down the table."""
    for index in range(2):
        switch = b.switch(b.root_ports(index)())
        b.gpu("A100", switch())
        b.card("ConnectX-6", switch(), b.rail("HDR"))
    netdevs = {dev["name"]: dev for dev in complete(b.host)["netdevs"]}
    for hca in b.host["hcas"]:
        for name in hca["ports"][0].get("netdevs", []):
            hca["ports"][0]["gids"] = [None] * (2 + 2 * b.n) + roce_gids([netdevs[name]])


SHAPES = [dgx_h100, hgx, two_ports_a_gpu, pcie_server, workstation, pod, dgx_a100]


def hosts(r: Random, name: str, number: int) -> tuple[Json, Json, list[str]]:
    """Two hosts of one shape. The first pair of each shape is healthy."""
    shape, plain = SHAPES[number % len(SHAPES)], number < len(SHAPES)
    on_infiniband = shape in (dgx_a100, dgx_h100) if plain else r.random() < 0.4
    rails = "ib" if on_infiniband else "routed" if plain else r.choice(ROCE_PLANS)
    builders, tags = [Builder(name + "a", 1, rails), Builder(name + "b", 2, rails)], [shape.__name__, rails]
    for builder in builders:
        shape(builder)
    if not plain and r.random() < 0.5:
        host, fault = r.choice(builders).host, r.choice(FAULTS)
        tags += [fault] * gen_pairs.break_rail(r, fault, host, r.choice(host["hcas"]))
    return complete(builders[0].host), complete(builders[1].host), tags
