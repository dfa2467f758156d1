"""Installs NCCL and compiles the probe, into the cache that the rigs share."""
import functools
import re
import subprocess
from pathlib import Path

from lab import build

NATIVE = Path(__file__).resolve().parent.parent / "native"
# conda-forge's builds of the releases that the model is held against, newest first.
RELEASES = ["2.32.3", "2.27.3", "2.22.3"]
# The CUDA runtime's functions are replaced. The others are called.
WANTED = re.compile(r"^(\w+) [tT] (cuda[A-Z]\w*(?=$)|(?:ncclIb(?:Init|Devices|Listen|Connect|Accept)|ncclDebugLog|"
                    r"ncclInitEnv|initEnv)(?=\((?!.*\[clone)))", re.M)


@functools.cache
def probe(release: str) -> list[Path]:
    """The start of the probe's command line."""
    library = build.from_shell_library('conda_prefix "nccl-$1" --no-deps "nccl=$1"', release) / "lib/libnccl.so.2"
    sources, verbs = sorted(NATIVE.iterdir()), build.release()

    def compile_probe(out: Path) -> None:
        # NCCL opens NVML by name, and finds this library already loaded.
        nvml = out.parent.parent / "libnvidia-ml.so.1"
        gcc = ["gcc", "-O2", "-std=gnu17", *build.WARNINGS, "-Wno-cast-function-type"]
        subprocess.run([*gcc, "-shared", "-fPIC", f"-Wl,-soname,{nvml.name}", "-o", nvml, NATIVE / "nvml.c"],
                       check=True)
        subprocess.run([*gcc, "-rdynamic", "-isystem", verbs / "include", "-o", out,
                        *[file for file in sources if file.suffix == ".c" and file.name != "nvml.c"], nvml,
                        f"-L{verbs}/lib", "-libverbs", build.fake(),
                        f"-Wl,-rpath,{verbs}/lib:{nvml.parent}"], check=True)

    def list_symbols(out: Path) -> None:
        table = subprocess.run(["nm", "-C", library], capture_output=True, text=True, check=True).stdout
        out.write_text("".join(f"{offset} {name}\n" for offset, name in WANTED.findall(table)))

    installed = next((library.parent.parent / "conda-meta").glob("nccl-*.json"))
    return [build.cached("probe", [*sources, build.fake()], compile_probe), library,
            build.cached("symbols", [installed, Path(__file__)], list_symbols)]
