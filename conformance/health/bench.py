"""Measures the monitor on an 8-port tree: bench.py REACHWIRE [--soak].

Without --soak: its CPU for a sample and a scrape, beside node_exporter's for a scrape.
With --soak: its memory over 100,000 samples.
"""

import http.client
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sysfs import write_tree

PORTS, SCRAPES, INTERVAL, SOAK_SAMPLES, MAX_MIB = 8, 250, 0.05, 100_000, 40


class Exporter:
    def __init__(self, process: subprocess.Popen, port: int) -> None:
        self.process = process
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)

    def scrape(self, encoding: str = "identity") -> bytes:
        self.connection.request("GET", "/metrics", headers={"Accept-Encoding": encoding})
        return self.connection.getresponse().read()

    def wait_until_up(self) -> None:
        while self.process.poll() is None:
            try:
                self.scrape()
                return
            except OSError:
                self.connection.close()
                time.sleep(0.1)
        sys.exit(f"{self.process.args[0]} did not start")

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(field + ":")[1].split()[0]) / 1024


@contextmanager
def running(*command: str) -> Iterator[Exporter]:
    """Starts a command whose last argument is followed by the address to listen on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    with subprocess.Popen([*command, f"127.0.0.1:{port}"], env=env, stderr=subprocess.DEVNULL) as process:
        try:
            exporter = Exporter(process, port)
            exporter.wait_until_up()
            yield exporter
        finally:
            process.terminate()


def outcome(met: bool) -> str:
    return "met" if met else "missed"


def compare(reachwire: str, root: Path, what: str, encoding: str) -> bool:
    """Scrapes once for each of the monitor's samples, so that both read the tree equally often."""
    peer = ["prometheus-node-exporter", "--collector.disable-defaults", "--collector.infiniband"]
    peer += ["--web.disable-exporter-metrics", f"--path.sysfs={root}/sys", "--web.listen-address"]
    with (
        running(*peer) as theirs,
        running(reachwire, "monitor", str(root), f"--interval={INTERVAL}s", "--listen") as ours,
    ):
        both = (ours, theirs)
        series = [sum(line.startswith((b"ib_", b"node_infiniband_")) for line in e.scrape().splitlines()) for e in both]
        if min(series) < 15 * PORTS:
            sys.exit(f"too few series to compare: {series}")
        before, start = [e.cpu_seconds() for e in both], time.monotonic()
        for i in range(SCRAPES):
            for exporter in both:
                exporter.scrape(encoding)
            time.sleep(max(start + (i + 1) * INTERVAL - time.monotonic(), 0))
        our_ms, their_ms = ((e.cpu_seconds() - b) / SCRAPES * 1000 for e, b in zip(both, before, strict=True))
        ratio, peak = our_ms / their_ms, ours.mib("VmHWM")
        print(
            f"monitor CPU per sample and scrape, {what}: {our_ms:.2f} ms ({series[0]} series), "
            f"node_exporter {their_ms:.2f} ms ({series[1]} series), ratio {ratio:.2f}, "
            f"target 0.50, {outcome(ratio <= 0.5)}"
        )
        print(
            f"monitor peak resident, {what}: {peak:.1f} MiB, node_exporter {theirs.mib('VmHWM'):.1f} MiB, "
            f"target under {MAX_MIB} MiB, {outcome(peak < MAX_MIB)}"
        )
        return ratio <= 0.5 and peak < MAX_MIB


def soak(reachwire: str, root: Path) -> None:
    """Samples as fast as it can, while errors come in and the OTLP collector is dead."""
    counter, sizes = root / "sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_errors", []
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        command = [reachwire, "monitor", str(root), "--interval=1us", f"--count={SOAK_SAMPLES}"]
        with running(*command, f"--otlp=http://127.0.0.1:{dead.getsockname()[1]}", "--listen") as ours:
            try:
                while True:
                    (root / "new").write_text(f"{len(sizes)}\n")
                    (root / "new").replace(counter)
                    ours.scrape()
                    sizes.append(ours.mib("VmRSS"))
                    time.sleep(0.5)
            except (OSError, IndexError, http.client.HTTPException):
                if ours.process.wait() != 0:
                    sys.exit("the monitor failed")
    tenth = len(sizes) // 10
    early, late = statistics.median(sizes[tenth : 2 * tenth]), statistics.median(sizes[-tenth:])
    met = late <= 1.05 * early and max(sizes) < MAX_MIB
    print(
        f"monitor resident over {SOAK_SAMPLES} samples: {early:.1f} MiB in the second tenth, {late:.1f} MiB in the "
        f"last, peak {max(sizes):.1f} MiB, ratio {late / early:.2f}, target 1.05 and {MAX_MIB} MiB, {outcome(met)}"
    )
    sys.exit(not met)


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        same, full = Path(work, "same"), Path(work, "full")
        write_tree(same, PORTS, driver_counters=False)
        write_tree(full, PORTS)
        if "--soak" in sys.argv:
            soak(sys.argv[1], full)
        # This node_exporter reads no hw_counters/, so the tree has none. The monitor never compresses.
        cases = {"gzip accepted as by Prometheus": "gzip", "gzip refused": "identity"}
        met = [compare(sys.argv[1], same, what, encoding) for what, encoding in cases.items()]
    if not all(met):
        sys.exit("a target was missed")


main()
