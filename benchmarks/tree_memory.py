"""Prints the peak extra memory of one depth-10 fit, as a share of X. It needs its own process."""

import re
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import make_friedman1

from masame import DecisionTreeRegressor


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


if __name__ == "__main__":
    X, y = make_friedman1(int(sys.argv[1]), 20, noise=1, random_state=0)
    if sys.argv[2] == "noise":
        y = np.random.default_rng(0).normal(size=len(y))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident_bytes("VmRSS")
    DecisionTreeRegressor(max_depth=10).fit(X, y)
    print((resident_bytes("VmHWM") - before) / X.nbytes)
