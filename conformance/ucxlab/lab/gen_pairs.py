"""Seeded inputs for the pairs corpus: two hosts on one fabric, faults, and UCX settings."""
import copy
from random import Random

from .host import BARE_METAL, Json, complete

# model, speed, width
IB_CARDS = [("ConnectX-3", "FDR", 4), ("ConnectX-4", "EDR", 4), ("ConnectX-5", "EDR", 4), ("ConnectX-6", "HDR", 2),
            ("ConnectX-6", "HDR", 4), ("ConnectX-6", "HDR", 4), ("ConnectX-7", "NDR", 2), ("ConnectX-7", "NDR", 4),
            ("ConnectX-7", "NDR", 4), ("ConnectX-8", "XDR", 4), ("ConnectX VF", "HDR", 4)]
ROCE_CARDS = [("ConnectX-3", "QDR", 4), ("ConnectX-4 Lx", "EDR", 1), ("ConnectX-5", "EDR", 4),
              ("ConnectX-6 Dx", "EDR", 4), ("ConnectX-6 Dx", "HDR", 4), ("ConnectX-7", "NDR", 4),
              ("BlueField-3", "NDR", 4), ("ConnectX VF", "HDR", 4), ("BCM57508", "EDR", 4)]
LANE_MBPS = {"QDR": 10000, "FDR": 14000, "EDR": 25000, "HDR": 50000, "NDR": 100000, "XDR": 200000}
NAME_STEMS = {"ConnectX-3": "mlx4_", "BCM57508": "bnxt_re"}
IB_PLANS = ["default"] * 6 + ["site-local", "global", "subnet-per-rail", "flid", "partition", "lmc"]
ROCE_PLANS = ["flat", "subnet-per-rail", "subnet-per-rail", "routed", "routed", "source-routed", "ipv6", "dual-stack",
              "link-local", "bond"]


def fabric(r: Random) -> tuple[Json, list[str]]:
    count = r.choices([0, 1, 2, 3, 4, 8], [2, 30, 38, 6, 16, 8])[0]
    layers = r.choice([["ib"], ["ib"], ["ib"], ["roce"], ["roce"], ["ib", "roce"]])
    cards = {"ib": r.choice(IB_CARDS), "roce": r.choice(ROCE_CARDS)}
    mixed, numa = count > 1 and r.random() < 0.25, r.random() < 0.5
    rails = []
    for i in range(count):
        layer = layers[i % len(layers)]
        card = r.choice(IB_CARDS if layer == "ib" else ROCE_CARDS) if mixed else cards[layer]
        rails.append({"layer": layer, "card": card, "numa": int(numa and 2 * i >= count)})
    plan = {"rails": rails, "ib": r.choice(IB_PLANS), "roce": r.choice(ROCE_PLANS), "ipoib": r.random() < 0.4,
            "mtu": r.choice([1500, 4200, 9000]), "mgmt": r.choice([1000, 10000, 25000]),
            "second_port": r.choice(["ACTIVE", "DOWN"])}
    used = sorted({rail["layer"] for rail in rails})
    return plan, [f"rails={count}"] + [f"{layer}:{plan[layer]}" for layer in used] + ["mixed-speeds"] * mixed


def ib_port(plan: str, rail: int, n: int) -> Json:
    return {"site-local": {"subnet_prefix": "fec0:0:0:5::"}, "global": {"subnet_prefix": "2001:db8:0:7::"},
            "subnet-per-rail": {"subnet_prefix": f"fe80:0:0:{rail + 1}::"},
            "flid": {"gids": [{"gid": f"fec0:0:0:{n}:a0b:c03:{n}:{rail + 1}"},
                              {"gid": f"fec0:0:{0xA000 + n:x}:{n}:14:500:{n}:{rail + 1}"}],
                     "subnet_prefix": f"fec0:0:0:{n}::"},
            "partition": {"pkeys": ["0x7fff", "0x8012"]}, "lmc": {"lmc": 2}, "default": {}}[plan]


def roce_addressing(plan: str, rail: int, n: int, dev: str) -> tuple[list[str], list[str]]:
    """Addresses and routes of host number n on one rail."""
    shared, own, gateway = f"10.{rail}.0.{n}/24", f"10.{rail}.{n}.2/24", f"via 10.{rail}.{n}.1 dev {dev}"
    return {"flat": ([f"10.0.{rail}.{n}/16"], []), "subnet-per-rail": ([shared], []), "bond": ([shared], []),
            "routed": ([own], [f"10.{rail}.0.0/16 {gateway}"]),
            "source-routed": ([own], [f"default {gateway} table {100 + rail}"]),
            "ipv6": ([f"fd00:{rail + 1}::{n}/64"], []), "dual-stack": ([shared, f"fd00:{rail + 1}::{n}/64"], []),
            "link-local": ([], [])}[plan]


def node(plan: Json, name: str, n: int) -> Json:
    host = {"hostname": name, "hcas": [], "routes": ["default via 192.0.2.1 dev eth0"],
            "netdevs": [{"name": "eth0", "speed": plan["mgmt"], "addrs": [f"192.0.2.{10 + n}/24"]}]}
    for i, rail in enumerate(plan["rails"]):
        model, speed, width = rail["card"]
        port, dev = {"speed": speed, "width": width}, {"speed": LANE_MBPS[speed] * width}
        hca = {"name": NAME_STEMS.get(model, "mlx5_") + str(i), "model": model, "numa": rail["numa"], "ports": [port]}
        if rail["layer"] == "ib":
            port.update(ib_port(plan["ib"], i, n), grh_required=model == "ConnectX VF")
            dev.update(name=f"ib{i}", type="infiniband", mtu=2044, addrs=[f"172.{16 + i}.0.{n}/16"])
        else:
            addrs, routes = roce_addressing(plan["roce"], i, n, f"rail{i}")
            port["link_layer"] = "Ethernet"
            dev.update(name=f"rail{i}", mtu=plan["mtu"], addrs=addrs)
            host["routes"] += routes
            if plan["roce"] == "bond" and model not in NAME_STEMS:
                hca.update(name=f"mlx5_bond_{i}", lag=2)
        if rail["layer"] == "roce" or plan["ipoib"]:
            port["netdevs"] = [dev["name"]]
            host["netdevs"].append(dev)
        if model == "ConnectX-3" and rail["layer"] == "ib":
            # UCX publishes one address for both ports, so on a healthy host they share subnet and partition.
            alike = ib_port(plan["ib"], i + 64 * (plan["ib"] == "flid"), n)
            hca["ports"].append({"speed": speed, "state": plan["second_port"], **alike})
        host["hcas"].append(hca)
    return host


def break_rail(r: Random, fault: str, host: Json, hca: Json) -> bool:
    """Applies the fault to one HCA; false if it does not fit that HCA."""
    port = hca["ports"][0]
    dev = next((d for d in host["netdevs"] if d["name"] in port.get("netdevs", [])), None)
    roce = port.get("link_layer") == "Ethernet"

    def drop_routes() -> None:
        host["routes"] = [x for x in host["routes"] if dev["name"] not in x.split()]

    if fault == "port-down":
        port["state"] = "DOWN" if roce else r.choice(["DOWN", "INIT"])
        if dev:
            dev["up"] = False
            drop_routes()
    elif fault == "slow-link":
        port.update(r.choice([{"width": 1}, {"speed": "QDR"}, {"speed": "SDR"}, {"speed": "EDR", "width": 2}]))
    elif fault == "slow-pcie":
        hca.update(r.choice([{"pcie_width": 4}, {"pcie_width": 8}, {"pcie_gts": 8}, {"pcie_gts": 2.5}]))
    elif fault == "small-mtu":
        (dev if roce else port)["mtu"] = 1500 if roce else r.choice([1024, 2048])
    elif fault == "far-numa":
        hca["numa"] = 1
    elif fault == "no-devx":
        hca["devx"] = False
    elif fault == "no-dc":
        hca["dc"] = False
    elif fault == "other-pkey" and not roce:
        port["pkeys"] = r.choice([["0x8001"], ["0x7fff", "0x8002"], ["0x8012", "0xffff"]])
    elif fault == "limited-pkey" and not roce:
        port["pkeys"] = ["0x7fff"]
    elif fault == "other-subnet" and not roce:
        port.pop("gids", None)
        port["subnet_prefix"] = r.choice(["fe80:0:0:99::", "fec0:0:0:99::"])
    elif fault == "no-routes" and roce:
        drop_routes()
    elif fault in ("no-address", "other-network", "ipv6-only") and roce:
        drop_routes()
        k = host["netdevs"].index(dev)
        dev["addrs"] = {"no-address": [], "other-network": [f"10.200.{k}.9/24"],
                        "ipv6-only": [f"fd99:{k}::9/64"]}[fault]
    elif fault == "roce-v1-only" and roce:
        gids = complete(host)["hcas"][host["hcas"].index(hca)]["ports"][0]["gids"]
        port["gids"] = [g for g in gids if g["type"] == "v1"]
    else:
        return False
    return True


RAIL_FAULTS = """port-down port-down slow-link slow-pcie small-mtu far-numa no-devx no-dc other-pkey other-pkey
limited-pkey other-subnet no-routes no-address other-network ipv6-only roce-v1-only""".split()


def add_fault(r: Random, hosts: list[Json]) -> list[str]:
    for _ in range(20):
        fault, everywhere = r.choice(RAIL_FAULTS), r.random() < 0.5
        sides = hosts if r.random() < (0.6 if fault == "limited-pkey" else 0.15) else [r.choice(hosts)]
        if any([break_rail(r, fault, host, hca) for host in sides if host["hcas"]
                for hca in (host["hcas"] if everywhere else [r.choice(host["hcas"])])]):
            return [fault]
    return []


def hosts(r: Random, name: str) -> tuple[Json, Json, list[str], bool]:
    """Two complete descriptions, tags that say how they were made, and whether they are alike."""
    plan, tags = fabric(r)
    a, kind = node(plan, name + "a", 1), r.choices(
        ["healthy", "faulty", "same-host", "containers", "other-fabric", "fewer-rails", "other-cards"],
        [24, 40, 8, 4, 10, 7, 7])[0]
    other = copy.deepcopy(plan)
    if kind == "other-fabric":
        other, more = fabric(r)
        tags += ["b:" + tag for tag in more]
    elif kind == "fewer-rails":
        del other["rails"][r.randrange(len(other["rails"]) or 1):]
    elif kind == "other-cards":
        for rail in other["rails"]:
            rail["card"] = r.choice(IB_CARDS if rail["layer"] == "ib" else ROCE_CARDS)
    b = copy.deepcopy(a) if kind == "same-host" else node(other, name + "b", 2)
    if kind == "containers":
        b = {**copy.deepcopy(a), "ns": {**BARE_METAL, **{k: 4026532500 + i for i, k in enumerate(
            r.choice([["pid"], ["ipc"], ["ipc", "pid"], ["net", "ipc", "pid"]]))}}}
    if kind == "faulty":
        for _ in range(r.choice([1, 1, 2])):
            tags += add_fault(r, [a, b])
    if kind not in ("same-host", "containers") and r.random() < 0.12:
        b["netdevs"][0]["addrs"], b["routes"][0] = ["198.51.100.12/24"], "default via 198.51.100.1 dev eth0"
        tags.append("routed-mgmt")
        if r.random() < 0.5:
            del a["routes"][0]
            tags.append("no-default-route")
    return complete(a), complete(b), [kind] + tags, kind in ("healthy", "same-host")


SETTINGS = [  # weight, name, values
    (30, "TLS", "rc rc_v rc_x dc ud ud_v ud_x ib rc,sm,self dc,sm ib,tcp rc_v,ud_v,tcp tcp tcp,sm ^rc ^dc,ud ^ib ^tcp "
                "^tcp ^rc_mlx5,dc_mlx5,ud_mlx5 sm,self posix,cma,rc ^sm"),
    (14, "NET_DEVICES", ""), (10, "MAX_RNDV_RAILS", "0 1 3 4 8"), (7, "MAX_EAGER_RAILS", "2 3 4"),
    (5, "MAX_RMA_RAILS", "2 4"), (14, "ADDRESS_VERSION", "v2"), (8, "NUM_EPS", "16 64 128 300 5000"),
    (3, "NUM_PPN", "4 64"), (8, "PROTO_ENABLE", "n"), (3, "MULTI_LANE_MAX_RATIO", "1.5 10"),
    (2, "MULTI_PATH_RATIO", "0.5 1"), (3, "IB_NUM_PATHS", "1 2 4"), (3, "RNDV_SCHEME", "put_zcopy get_zcopy am"),
    (2, "ATOMIC_MODE", "cpu device"), (4, "IB_ROCE_REACHABILITY_MODE", "local_subnet all"),
    (1, "IB_GID_INDEX", "0 1 3"), (1, "IB_PKEY", "0x7fff 0x12"), (1, "IB_IS_GLOBAL", "y"), (1, "IB_FLID_ROUTE", "n"),
    (1, "IB_LID_PATH_BITS", "0-3"), (2, "RC_TM_ENABLE", "y"), (3, "ADDRESS_DEBUG_INFO", "y"),
    (1, "CONNECT_ALL_TO_ALL", "y"), (1, "WIREUP_VIA_AM_LANE", "y"), (1, "PREFER_OFFLOAD", "n"),
]
FEATURE_SETS = ["tag", "tag", "am", "rma", "amo", "rma,amo", "tag,rma,amo", "tag,am,rma,amo", "tag,wakeup", "stream"]


def net_devices(r: Random, host: Json) -> str:
    ports = [f"{hca['name']}:{n}" for hca in host["hcas"] for n in range(1, len(hca["ports"]) + 1)]
    chosen = r.sample(ports, r.randint(1, min(len(ports), 3))) if ports else ["eth0"]
    return ",".join(r.choices([chosen, chosen + ["eth0"], ["eth0"], ["mlx5_9:1"]], [14, 3, 2, 1])[0])


def variant(r: Random, a: Json, b: Json, alike: bool, defaults: bool) -> Json:
    env_a, env_b = {}, {}
    for _ in range(0 if defaults else r.choice([1, 1, 2, 2, 3])):
        _, name, values = r.choices(SETTINGS, [s[0] for s in SETTINGS])[0]
        value = net_devices(r, a) if name == "NET_DEVICES" else r.choice(values.split())
        for env in [env_a, env_b] if r.random() < 0.85 else [r.choice([env_a, env_b])]:
            env["UCX_" + name] = value
    # Unified addresses name the peer's resources by index, so they mean something only between equals.
    if alike and env_a == env_b and not defaults and r.random() < 0.3:
        env_a["UCX_UNIFIED_MODE"] = env_b["UCX_UNIFIED_MODE"] = "y"
    return {"env_a": env_a, "env_b": env_b, "features": r.choice(FEATURE_SETS).split(","),
            "peer_errors": r.random() < 0.15}
