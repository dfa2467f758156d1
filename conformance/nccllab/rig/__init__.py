"""Runs real NCCL on the fake hosts of ucxlab, whose package `lab` this makes importable."""
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "ucxlab"))
