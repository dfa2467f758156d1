#!/usr/bin/env python3
"""rig.py check|bench BUILD: runs the libreachwire in the folder BUILD beside real UCX, in the lab. Needs root."""
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
sys.dont_write_bytecode = True
sys.path.insert(0, str(REPOSITORY / "conformance/ucxlab"))
from lab import bench, build, pair, targets  # noqa: E402
from lab.host import Env, Json, complete  # noqa: E402
from lab.sandbox import Sandbox  # noqa: E402

SECONDS = 120
MAX_RESIDENT_MIB = 8


def compile_c(source: str, out: Path, library: Path, *libraries: object) -> Path:
    ucx = build.prefix()
    subprocess.run([os.environ.get("CC", "cc"), "-O2", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread",
                    "-I", REPOSITORY / "cabi", "-isystem", ucx / "include", REPOSITORY / source, "-o", out,
                    f"-L{library}", f"-L{ucx}/lib", f"-Wl,-rpath,{library}:{ucx}/lib", *libraries], check=True)
    return out


def for_go(host: Json) -> Json:
    """The lab fakes namespace ids only for callers of libc, so the real ones have to show."""
    return {**host, "ns": None}


def described(name: str, **port: object) -> Json:
    host = json.loads((build.ROOT / "hosts" / f"{name}.json").read_text())
    host["hcas"][0]["ports"][0].update(port)
    return for_go(complete(host))


def wire_up(program: Path, title: str, a: Json, b: Json, env: Env, expected: str) -> None:
    files = [program.with_name("a.cards"), program.with_name("b.cards")]
    env = {"PATH": os.environ["PATH"], **env}
    with pair.two_hosts(a, b) as sandboxes:
        processes = [sandbox.popen([program, *names], env, stdout=subprocess.PIPE, text=True)
                     for sandbox, names in zip(sandboxes, (files, files[::-1]), strict=True)]
        tables = [process.communicate(timeout=SECONDS)[0] for process in processes]
    if any(process.returncode for process in processes) or expected not in " ".join(tables[0].split()):
        sys.exit(f"{title}: wanted agreement, and '{expected}':\n" + "\n".join(tables))
    print(f"{title}: {sum(table.count(chr(10)) - 1 for table in tables)} verdicts agree with UCX")


def check_wireup(library: Path, scratch: Path) -> None:
    program = compile_c("examples/c/uct_wireup.c", scratch / "uct_wireup", library, "-lreachwire", "-luct", "-lucs")
    ib, roce_a, roce_b = described("ib-a"), described("roce-a"), described("roce-b")
    cases = [
        ("InfiniBand", ib, described("ib-b"), {}, "dc_mlx5 mlx5_0:1 mlx5_0:1 yes reachable"),
        ("two partitions", ib, described("ib-b", pkeys=["0x8001"]), {}, "no unreachable: P_Keys 0xffff and 0x8001"),
        ("two link layers", ib, roce_b, {}, "no unreachable: the link layer"),
        ("RoCE rails", roce_a, roce_b, {}, "rc_mlx5 mlx5_0:1 mlx5_1:1 no unreachable"),
        ("RoCE by subnet", roce_a, roce_b, {"UCX_IB_ROCE_REACHABILITY_MODE": "local_subnet"}, "not in one /24"),
        ("one host", ib, ib, {"UCX_HANDLE_ERRORS": "bt"}, "posix memory memory yes reachable"),
    ]
    for case in cases:
        wire_up(program, *case)


def check_signals(library: Path, scratch: Path) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # libucs_signal lets no one replace a handler of UCX's, so there the cure is for UCX to have none.
    preload = {"LD_PRELOAD": str(build.prefix() / "lib/libucs_signal.so"), "UCX_ERROR_SIGNALS": ""}
    for title, libraries, env in (("libucs first", ["-lucs", "-lreachwire"], {}),
                                  ("libucs last", ["-lreachwire", "-lucs"], {}),
                                  ("libreachwire.a", [library / "libreachwire.a", "-lucs"], {}),
                                  ("libucs_signal preloaded", ["-lreachwire", "-lucs"], preload)):
        program = compile_c("conformance/cabi/signals.c", scratch / "signals", library, *libraries)
        run = subprocess.run([program], env={"UCX_HANDLE_ERRORS": "bt", **env}, stderr=subprocess.PIPE, text=True,
                             timeout=SECONDS)
        _, recovered, rest = run.stderr.partition("recovered")
        if not recovered or run.returncode != -signal.SIGSEGV or ("Caught signal 11" in rest) == bool(env):
            sys.exit(f"{title}: wanted the library to recover, and the host to die of its own fault:\n{run.stderr}")
        print(f"{title}: each side gets its own faults")


def check(library: Path, scratch: Path) -> None:
    check_wireup(library, scratch)
    check_signals(library, scratch)


def measure(program: Path, name: str) -> dict[str, float]:
    with Sandbox(for_go(bench.PAIRS[name][0])) as sandbox:
        process = sandbox.popen([program], {"PATH": os.environ["PATH"]}, stdout=subprocess.PIPE, text=True)
        lines = process.communicate()[0].splitlines()
    if process.returncode:
        sys.exit(f"the benchmark failed on {name}")
    return {what: float(value) for what, value in map(str.split, lines)}


def time_calls(library: Path, scratch: Path) -> None:
    other = scratch / "other.a"
    subprocess.run([os.environ.get("GO", "go"), "build", "-trimpath", "-buildvcs=false", "-buildmode=c-archive",
                    "-o", other, "./cabi/testdata/other"], cwd=REPOSITORY, check=True)
    program = compile_c("conformance/cabi/bench.c", scratch / "bench", library, other, "-lreachwire", "-luct", "-lucs")
    ib, roce = measure(program, "ib1"), measure(program, "roce8")
    print(f"{'from C, for each peer':28}{'reachwire':>10}{'UCX':>10}{'ratio':>9} {'target':>8}")
    met = []
    for what, ours, ucx, least in (("batch of 1,024, IB", ib["batch"], ib["ucx"], 1.5),
                                   ("batch of 1,024, 8-NIC RoCE", roce["batch"], roce["ucx"], 15),
                                   ("single call, 8-NIC RoCE", roce["single"], roce["ucx"], 4)):
        met.append(ucx / ours >= least)
        targets.show(what, ours, ucx, ucx / ours, f">= {least}x", met[-1])
    overhead = roce["single"] / roce["empty"]
    met.append(overhead <= 2)
    targets.show("that, against an empty call", roce["single"], roce["empty"], overhead, "<= 2x", met[-1])
    for what, key in (("resident, after those calls", "resident"), ("resident, matching peers", "matching"),
                      ("resident, opening non-stop", "loaded")):
        added = max(ib[key], roce[key]) / 1024
        met.append(added <= MAX_RESIDENT_MIB)
        print(f"{what:28}{added:6.1f} MiB{f'<= {MAX_RESIDENT_MIB} MiB':>28}  " + ("met" if met[-1] else "missed"))
    if not all(met):
        sys.exit("a target was missed")


if __name__ == "__main__":
    commands = {"check": check, "bench": time_calls}
    if len(sys.argv) != 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        commands[sys.argv[1]](Path(sys.argv[2]).resolve(), Path(folder))
