"""Times real UCX and reachwire in one run, on the same hosts, and prints each speed target."""
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from . import bench, build, captures
from .sandbox import Sandbox

REPOSITORY = build.ROOT.parent.parent
ROUTE_VERDICT = "BenchmarkRoCERouteVerdict"


class Target(NamedTuple):
    what: str
    package: str
    benchmark: str
    pair: str
    ucx_function: str
    speedup: float
    may_allocate: bool = False


class Result(NamedTuple):
    nanoseconds: float
    allocations: int


TARGETS = [
    Target("parse a device address", "ibaddr", "BenchmarkParse", "ib1", "uct_ib_address_unpack", 2),
    Target("IB verdict", "reach", "BenchmarkIBVerdict", "ib1", "uct_iface_is_reachable_v2", 2),
    Target("RoCE route verdict, 8 NICs", "reach", ROUTE_VERDICT + "/8nics", "roce8", "uct_iface_is_reachable_v2", 20),
    Target("unpack a worker, 8 NICs", "wireup/address", "BenchmarkUnpack8NICs", "ib8", "ucp_address_unpack", 3),
    Target("select lanes, 1 IB NIC", "wireup", "BenchmarkSelect/ib1", "ib1", "ucp_wireup_select_lanes", 10, True),
    Target("select lanes, 8 IB NICs", "wireup", "BenchmarkSelect/ib8", "ib8", "ucp_wireup_select_lanes", 15, True),
    Target("select lanes, 8 GPUs", "wireup", "BenchmarkSelect/gpu8", "gpu8", "ucp_wireup_select_lanes", 10, True),
    Target("select lanes, 8 RoCE NICs", "wireup", "BenchmarkSelect/roce8", "roce8", "ucp_wireup_select_lanes", 200,
           True),
]
MAX_SLOWDOWN_WITH_MORE_ROUTES = 1.5
PROCESS_SPEEDUP = 10


def go_results() -> dict[str, Result]:
    """The best of 15 runs, as for UCX. On one processor, so that collecting garbage counts."""
    results: dict[str, Result] = {}
    for package in dict.fromkeys(t.package for t in TARGETS):
        names = "|".join({t.benchmark.split("/")[0] for t in TARGETS if t.package == package})
        run = subprocess.run([os.environ.get("GO", "go"), "test", "-run", "^$", "-bench", f"^({names})$", "-benchmem",
                              "-cpu", "1", "-count", "15", "-benchtime", "30ms", "./" + package],
                             cwd=REPOSITORY, text=True, stdout=subprocess.PIPE)
        if run.returncode:
            sys.exit(run.stdout)
        for name, ns, allocations in re.findall(r"^(Benchmark\S+).*?([\d.]+) ns/op.*?(\d+) allocs", run.stdout, re.M):
            result = Result(float(ns), int(allocations))
            results[name] = min(result, results.get(name, result))
    return results


def best_nanoseconds(start: Callable[[], subprocess.Popen], runs: int) -> float:
    """Wall time of a process that must succeed."""
    def once() -> float:
        began = time.perf_counter_ns()
        process = start()
        if process.wait():
            sys.exit(f"ucxlab: {process.args} exited with {process.returncode}")
        return time.perf_counter_ns() - began

    return min(once() for _ in range(runs))


def process_times(reachwire: Path, pair: str) -> tuple[float, float]:
    """Of check on two snapshots, and of ucx_info -d on the first host, less the cost of entering it."""
    with tempfile.TemporaryDirectory() as scratch:
        snapshots = []
        for host in bench.PAIRS[pair]:
            folder = Path(scratch, host["hostname"])
            with Sandbox(host) as sandbox:
                captures.write(sandbox.facts(), folder)
            snapshots.append(folder.with_suffix(".json"))
            subprocess.run([reachwire, "snapshot", folder, "-o", snapshots[-1]], check=True, capture_output=True)
        ours = best_nanoseconds(
            lambda: subprocess.Popen([reachwire, "check", *snapshots], stdout=subprocess.DEVNULL), 30)
    with Sandbox(bench.PAIRS[pair][0]) as sandbox:
        def inside(*command: object) -> float:
            return best_nanoseconds(
                lambda: sandbox.popen(list(command), {"PATH": os.environ["PATH"]}, stdout=subprocess.DEVNULL), 3)

        return ours, inside(build.prefix() / "bin/ucx_info", "-d") - inside("true")


def duration(nanoseconds: float) -> str:
    scale, unit = next((s, u) for s, u in ((1e6, "ms"), (1e3, "us"), (1, "ns")) if nanoseconds >= s or s == 1)
    return f"{nanoseconds / scale:.1f} {unit}"


def show(what: str, ours: float, peer: float, ratio: float, target: str, met: bool, note: str = "") -> bool:
    print(f"{what:28}{duration(ours):>10}{duration(peer):>10}{ratio:8.1f}x {target:>8}  {'met' if met else 'missed'}"
          + note, flush=True)
    return met


def main(reachwire: Path) -> None:
    ours = go_results()
    more_routes = ROUTE_VERDICT + "/10xroutes"
    if missing := {more_routes, *(t.benchmark for t in TARGETS)} - ours.keys():
        sys.exit("ucxlab: no Go benchmark is named " + ", ".join(sorted(missing)))
    ucx = {pair: dict(bench.measure(pair)) for pair in dict.fromkeys(t.pair for t in TARGETS)}
    print(f"{'':28}{'reachwire':>10}{'UCX':>10}{'ratio':>9} {'target':>8}")
    results = []
    for t in TARGETS:
        (ns, allocations), peer = ours[t.benchmark], ucx[t.pair][t.ucx_function]
        met = peer / ns >= t.speedup and (t.may_allocate or not allocations)
        results.append(show(t.what, ns, peer, peer / ns, f">= {t.speedup}x", met, f", {allocations} allocs"))
    many, few = ours[more_routes], ours[ROUTE_VERDICT + "/8nics"]
    slowdown = many.nanoseconds / few.nanoseconds
    met = slowdown <= MAX_SLOWDOWN_WITH_MORE_ROUTES and not many.allocations
    results.append(show("10x the routes, against 1x", many.nanoseconds, few.nanoseconds, slowdown,
                        f"<= {MAX_SLOWDOWN_WITH_MORE_ROUTES}x", met, f", {many.allocations} allocs"))
    for pair in ("ib8", "roce8"):
        ns, peer = process_times(reachwire.resolve(), pair)
        results.append(show(f"check, ucx_info -d: {pair}", ns, peer, peer / ns, f">= {PROCESS_SPEEDUP}x",
                            peer / ns >= PROCESS_SPEEDUP))
    if not all(results):
        sys.exit("ucxlab: a target was missed")
