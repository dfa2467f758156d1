"""Seeded inputs for the devaddr and reach corpora: fields for UCX to pack, and single-port hosts."""
import ipaddress
from random import Random
from socket import AF_INET, AF_INET6

from .host import Env, Json, complete

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network
Option = tuple[float, str, list[str]]  # the chance of a setting, its name after UCX_IB_, and its values

ETH, INTERFACE_ID, SUBNET_PREFIX, PATH_MTU, GID_INDEX, PKEY = (1 << n for n in range(6))
PREFIXES = ["fe80::", "fe80::", "fe80::", "fe80:0:0:1::", "fec0::", "fec0:0:0:5::", "fec0:0:0:6::", "fec0:0:a001:5::",
            "fec0:0:a002:6::", "fec0:1:a001:5::", "2001:db8:0:7::", "2001:db8:0:8::", "::"]
PKEYS = [0xFFFF, 0x7FFF, 0x8001, 0x0001, 0x8012, 0x0012, 0x8000, 0x0000]
NETWORKS = {4: ["10.1.0.0/16", "10.2.3.0/24", "10.2.0.0/15", "172.20.4.0/22", "192.168.7.8/31", "10.9.9.128/25"],
            6: ["fd00:1::/64", "fd00:2::/48", "2001:db8:5::/64", "fd00:3::10/127", "fd00:4::/100"]}


def gid_of(address: str | Address) -> str:
    address = ipaddress.ip_address(address)
    return (bytes(10) + b"\xff\xff" + address.packed if address.version == 4 else address.packed).hex()


def inside(r: Random, network: str | Network) -> Address:
    network = ipaddress.ip_network(network, strict=False)
    size = network.num_addresses
    return network[r.randrange(1, size - 1) if size > 2 else r.randrange(size)]


def any_fields(r: Random, flags: int) -> Json:
    family = r.choice([AF_INET, AF_INET6])
    if flags & ETH:
        gid = gid_of(inside(r, r.choice(NETWORKS[4] if family == AF_INET else NETWORKS[6] + ["fe80::/64"])))
    else:
        gid = gid_of(r.choice(PREFIXES))[:16] + r.randbytes(8).hex()
    odd = [r.randbytes(16).hex(), "fec000000000" + r.randbytes(10).hex(), "00" * 16, "00" * 12 + r.randbytes(4).hex()]
    return {"flags": flags, "gid": r.choice(odd) if r.random() < 0.2 else gid, "addr_family": family,
            "lid": r.choice([0, 1, 0xBFFF, 0xFFFF] + [r.randrange(1, 0xC000)] * 8), "roce_version": r.randrange(4),
            "path_mtu": r.randint(1, 5), "gid_index": r.choice([0, 1, 3, r.randrange(256)]),
            "pkey": r.choice(PKEYS + [r.randrange(0x10000)] * 3)}


def raw_address(r: Random, first_byte: int) -> str:
    """Longer than any address. Bytes of 1 to 5 make a valid path MTU wherever it falls."""
    return (bytes([first_byte]) + (r.randbytes(31) if r.random() < 0.4 else bytes(r.choices(range(1, 6), k=31)))).hex()


def ib_host(r: Random, name: str) -> tuple[Json, list[Option], list[str]]:
    prefix = r.choice(PREFIXES[:-1])
    port = {"subnet_prefix": prefix, "mtu": r.choice([4096, 4096, 2048, 1024]), "grh_required": r.random() < 0.15,
            "pkeys": [hex(p) for p in r.choice([[0xFFFF], [0x7FFF], r.sample(PKEYS, r.randint(1, 4))])]}
    if r.random() < 0.4:  # a second GID with a FLID; UCX prefers it only under the OpenIB OUI
        subnet = r.choice([5, 6])
        flid, oui = r.choice(["a001", "a002", "a003", "0"]), r.choice(["14:500"] * 4 + ["a0b:c03"])
        port.update(subnet_prefix=f"fec0:0:0:{subnet}::", gids=[
            {"gid": f"fec0:0:0:{subnet}:a0b:c03:1:2"}, {"gid": f"fec0:0:{flid}:{subnet}:{oui}:1:2"}])
    options = [(0.25, "PKEY", [hex(int(p, 16) & 0x7FFF) for p in port["pkeys"]] * 3 + ["0x55"]),
               (0.25, "FLID_ROUTE", ["n"]), (0.15, "IS_GLOBAL", ["y"]), (0.1, "GID_INDEX", ["0", "1"]),
               (0.1, "PATH_MTU", ["512", "2048", "4096"]),
               (0.05, "ADDR_TYPE", ["ib_global", "ib_site_local", "ib_local"])]
    return {"hostname": name, "hcas": [{"ports": [port]}]}, options, []


def roce_host(r: Random, name: str) -> tuple[Json, list[Option], list[str]]:
    networks = r.sample(NETWORKS[4] + NETWORKS[6], 5)
    if r.random() < 0.5:
        networks.sort(key=lambda n: ":" in n)

    def address(network: str) -> str:
        return f"{inside(r, network)}/{network.split('/')[1]}"

    netdevs = [{"name": "rail0", "mtu": r.choice([1500, 9000]),
                "addrs": [address(n) for n in networks[:r.choice([0, 1, 1, 1, 1, 2, 2, 3])]]},
               {"name": "eth0", "addrs": [address(r.choice([networks[0], networks[3], networks[3]]))]}]
    port = {"link_layer": "Ethernet", "netdevs": ["rail0"]}
    if r.random() < 0.2:  # a second netdev on the port, as a VLAN is
        netdevs.append({"name": "rail0.7", "addrs": [address(networks[4])]})
        port["netdevs"].append("rail0.7")
    routes, targets = [], list(networks)
    for metric in range(1, r.randint(1, 6)):
        base = ipaddress.ip_network(r.choice(networks + ["10.50.0.0/16", "fd00:50::/48"]))
        length = r.choice([0, 0, base.prefixlen - 4, base.prefixlen, base.prefixlen + 4, base.max_prefixlen])
        target = ipaddress.ip_network((inside(r, base), min(length, base.max_prefixlen)), strict=False)
        gateway = "169.254.0.1" if base.version == 4 else "fe80::1"
        dev = r.choice([d["name"] for d in netdevs] + ["rail0"])
        hop = f"via {gateway} dev {dev} onlink"
        both = f"nexthop via {gateway} dev rail0 onlink nexthop via {gateway[:-1]}2 dev eth0 onlink"
        tail = f"metric {metric}" + r.choice(["", "", "", " table 100"])
        routes.append(r.choices([f"{target} {tail} dev {dev}", f"{target} {tail} {hop}", f"{target} {tail} {both}",
                                 f"{target} {tail} dev lo", f"blackhole {target} {tail}",
                                 f"unreachable {target} {tail}", f"local {target} dev {dev} table 101 metric {metric}"],
                                [5, 8, 2, 1, 1, 1, 1])[0])
        targets.append(str(target if length else base))
    host = {"hostname": name, "hcas": [{"model": "ConnectX-6 Dx", "ports": [port]}], "netdevs": netdevs,
            "routes": routes}
    gids = complete(host)["hcas"][0]["ports"][0]["gids"]
    if r.random() < 0.08:
        gids = port["gids"] = [g for g in gids if g["type"] == "v1"]
    subnets = [",".join(r.sample(networks[:3], r.randint(1, 2))) for _ in range(3)] + [networks[0]] * 2
    options = [(0.55, "ROCE_REACHABILITY_MODE", ["local_subnet"] * 4 + ["all", "route"]),
               (0.08, "ROCE_LOCAL_SUBNET", ["y"]),
               (0.3, "ROCE_SUBNET_PREFIX_LEN", "inf auto 0 8 15 16 23 24 31 32 48 64 127".split()),
               (0.2, "ROCE_SUBNETS", subnets + ["^" + s for s in subnets]),
               (0.15, "GID_INDEX", [str(i) for i in range(len(gids) + 1)])]
    return host, options, targets + ["fe80::/64", "127.0.0.0/8", "203.0.113.0/24", "2001:db8:ff::/48"]


def reach_host(r: Random, name: str) -> tuple[Json, list[Env], list[str]]:
    """A complete description, three sets of UCX settings, and networks worth aiming at."""
    host, options, networks = (ib_host if r.random() < 0.4 else roce_host)(r, name)
    envs = [{"UCX_TLS": r.choice(["ud_v", "ud_x", "rc_v", "rc_x", "dc_x"]),
             **{"UCX_IB_" + key: r.choice(values) for chance, key, values in options if n and r.random() < chance}}
            for n in range(3)]
    return complete(host), envs, networks


def remote_fields(r: Random, local: Json, lid: int, host: Json, networks: list[str]) -> Json:
    """Mostly near misses of the local address: `local` is what UCX chose for the local interface."""
    roce, gid = bool(networks), local["gid"]
    f = any_fields(r, r.choice([0, 0, PATH_MTU, GID_INDEX]) | (ETH if roce != (r.random() < 0.06) else 0))
    if not f["flags"] & ETH:
        f["flags"] |= r.choice([SUBNET_PREFIX] * 4 + [SUBNET_PREFIX | INTERFACE_ID] * 3 + [INTERFACE_ID, 0])
    f["pkey"] = r.choices([local["pkey"], local["pkey"] ^ 0x8000, f["pkey"]], [30, 2, 1] if roce else [12, 5, 3])[0]
    f["flags"] |= PKEY * (f["pkey"] != 0xFFFF)
    if not roce:
        with_flid = "fec00000a0" + r.randbytes(11).hex()
        f["gid"] = r.choices([f["gid"], gid[:16] + f["gid"][16:], gid, with_flid], [3, 3, 2, 3])[0]
        f["lid"] = lid if f["gid"] == gid else f["lid"]
        return f
    own = ipaddress.IPv6Address(bytes.fromhex(gid))
    own = own.ipv4_mapped or own
    configured = [a.split("/")[0] for dev in host["netdevs"] for a in dev["addrs"]]
    address = r.choices([inside(r, r.choice([n for n in networks if (":" in n) == (own.version == 6)])),
                         type(own)(int(own) ^ 1 << r.randrange(own.max_prefixlen)), own,
                         ipaddress.ip_address(r.choice(configured)), inside(r, r.choice(networks))],
                        [10, 6, 1, 1, 2])[0]
    f.update(gid=gid_of(address), addr_family=AF_INET if address.version == 4 else AF_INET6,
             roce_version=local["roce_version"] if r.random() < 0.85 else r.choice([0, 1, 2, 3, 3, 5]))
    return f
