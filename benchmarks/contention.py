"""Times two ``train`` runs on Music at once, against one alone. Run it on an idle machine.

python -m benchmarks.contention DATA
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(music: Path, n_runs: int) -> float:
    train = [sys.executable, "-m", "crowdfit", "train", music / "labels.csv"]
    train += ["--features", music / "train.parquet"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        runs = [subprocess.Popen([*train, "--out", f"{out}/{n}"], **quiet) for n in range(n_runs)]
        statuses = [run.wait() for run in runs]
        if any(statuses):
            sys.exit("train failed")
        return time.perf_counter() - start


if __name__ == "__main__":
    alone, together = (seconds(Path(sys.argv[1], "learn", "music"), n) for n in (1, 2))
    print(f"One run: {alone:.1f} s. Two at once: {together:.1f} s, {together / alone:.1f}x.")
