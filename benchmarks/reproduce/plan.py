"""How much of each experiment to run, and where its data and results are."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.datasets import UCI_SETS
from benchmarks.reproduce.runs import Runs
from benchmarks.reproduce.splits import METHODS, REAL_SETS


@dataclass(frozen=True)
class Plan:
    """The defaults are the full reproduction."""

    data: Path
    out: Path
    methods: tuple[str, ...] = METHODS
    uci_sets: tuple[str, ...] = UCI_SETS
    real_sets: tuple[str, ...] = REAL_SETS
    repeats: int = 30
    # For the Gaussian-process methods on Segmentation.
    slow_repeats: int = 3
    # For rcdnn-paper, which trains 27 networks to search its grid.
    search_repeats: int = 8
    attacked_set: str = "pima"
    attack_repeats: int = 3
    spammers: tuple[int, ...] = (0, 5, 10, 20, 35, 50, 65)
    malicious: tuple[int, ...] = (0, 2, 4, 6, 10, 15, 20)
    # None is every human crowd with gold.
    crowds: tuple[str, ...] | None = None
    pool_sizes: tuple[int, ...] = (1, 2, 4, 6, 8, 12, 16, 20)
    random_starts: int = 5

    def runs(self, experiment: str) -> Runs:
        """The saved runs of one experiment."""
        return Runs(self.out / f"{experiment}.jsonl")


QUICK = {
    "uci_sets": ("iris", "wine"),
    "real_sets": ("music",),
    "repeats": 1,
    "attack_repeats": 1,
    "spammers": (0, 3),
    "malicious": (0, 3),
    "crowds": ("music",),
    "pool_sizes": (1, 8),
    "random_starts": 2,
}
