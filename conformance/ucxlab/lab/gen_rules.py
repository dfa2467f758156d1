"""The rules corpus: one pair for each rule about GPUs and other makers' adapters that the seeded inputs seldom meet."""
import json
from typing import NamedTuple

from . import build
from .host import Env, Json, complete

GDA = {"UCX_TLS": "rc,rc_gda,cuda_copy"}
RANK = {"visible": None, "contexts": [0], "current": 0}
IDLE = {"visible": None, "contexts": [], "current": None}


class Rule(NamedTuple):
    name: str
    env: Env
    features: str = "am,device"
    cuda: Json = RANK
    nvidia: Json | None = None
    adapter: Json | None = None
    same_host: bool = False


RULES = [
    Rule("crossed-rails", GDA),
    Rule("no-context", GDA, cuda=IDLE),
    Rule("no-context-retained", {**GDA, "UCX_IB_GDA_RETAIN_INACTIVE_CTX": "y"}, cuda=IDLE),
    Rule("reordered-gpus", GDA, cuda={"visible": [1, 0], "contexts": [0], "current": 0}),
    Rule("dmabuf-demanded", {**GDA, "UCX_IB_GDA_DMABUF_ENABLE": "y"}, nvidia={"dmabuf": False}),
    Rule("dmabuf-refused", {**GDA, "UCX_IB_GDA_DMABUF_ENABLE": "n"}, nvidia={"peermem": False}),
    Rule("cuda-copy-without-dmabuf", {**GDA, "UCX_CUDA_COPY_DMABUF": "n"}, nvidia={"peermem": False}),
    Rule("device-alone", GDA, "device"),
    Rule("device-alone-on-one-host", {"UCX_TLS": "cuda,sm"}, "device", same_host=True),
    Rule("device-beside-dc", {"UCX_TLS": "dc,rc_gda,cuda_copy"}),
    Rule("no-devx", GDA, adapter={"devx": False}),
    Rule("no-devx-or-peermem", GDA, adapter={"devx": False}, nvidia={"peermem": False}),
    Rule("tag-matching-without-devx", {"UCX_RC_TM_ENABLE": "y", "UCX_NUM_EPS": "300"}, "tag", adapter={"devx": False}),
    Rule("no-srq", {}, "tag", adapter={"model": "E810"}),
    Rule("no-srq-for-rc", {"UCX_TLS": "rc"}, "tag", adapter={"model": "E810"}),
    Rule("modules-without-ib", {"UCX_MODULES": "cuda,cma,mlx5"}, "tag"),
    Rule("modules-without-mlx5", {"UCX_MODULES": "i*,cuda"}, "tag"),
    Rule("modules-ib-through-rdmacm", {"UCX_MODULES": "^ib"}, "tag"),
    Rule("modules-cuda-through-gda", {"UCX_MODULES": "^cuda"}),
    Rule("modules-without-cuda", {"UCX_MODULES": "^cuda,gda"}, "tag"),
    Rule("far-gpu-without-protocols", {"UCX_PROTO_ENABLE": "n"}, "tag"),
]


def hosts(rule: Rule) -> tuple[Json, Json]:
    def load(name: str) -> Json:
        host = json.loads((build.ROOT / f"hosts/{name}.json").read_text())
        host["nvidia"] = dict(rule.nvidia or {})
        for i, hca in enumerate(host["hcas"]):
            hca.update(rule.adapter or {})
            if hca["model"] == "E810":
                hca["name"] = f"irdma{i}"
        return complete(host)
    return load("gpu-a"), load("gpu-a" if rule.same_host else "gpu-b")


def variant(rule: Rule) -> Json:
    other = {**RANK, "contexts": [1], "current": 1} if rule.name == "crossed-rails" else rule.cuda
    return {"env_a": rule.env, "env_b": rule.env, "features": rule.features.split(","), "peer_errors": False,
            "cuda_a": rule.cuda, "cuda_b": other}
