"""Reproduces the tables and figures of both papers.

    python -m benchmarks.reproduce DATA_FOLDER [--quick] [--only real iris] [--methods kaar rcdnn]

Tables are printed as Markdown. They, the images and every finished run are kept in the output
folder, and a second call does only what is missing. Delete the folder to start afresh.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.reproduce.attacks import reproduce_attacks
from benchmarks.reproduce.iris import reproduce_iris
from benchmarks.reproduce.noisy_channel import reproduce_noisy_channel
from benchmarks.reproduce.output import update_page
from benchmarks.reproduce.plan import QUICK, Plan
from benchmarks.reproduce.splits import METHODS
from benchmarks.reproduce.tables import reproduce_real, reproduce_simulated

RESULTS = Path(__file__).parents[1] / "results" / "reproduce"
PAGE = Path(__file__).parents[2] / "docs" / "reproduction.md"
EXPERIMENTS = {
    "simulated": reproduce_simulated,
    "real": reproduce_real,
    "iris": reproduce_iris,
    "attacks": reproduce_attacks,
    "noisy-channel": reproduce_noisy_channel,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds uci/, learn/ and crowd/")
    parser.add_argument("--quick", action="store_true", help="a small part of every experiment")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--repeats", type=_count, help="of Tables 4 and 5")
    parser.add_argument(
        "--slow-repeats", type=_count, help="of the Gaussian-process methods on Segmentation"
    )
    parser.add_argument("--search-repeats", type=_count, help="of rcdnn-paper")
    parser.add_argument("--out", type=Path, help="by default under benchmarks/results/")
    parser.add_argument(
        "--docs", action="store_true", help="rewrite docs/reproduction.md's results"
    )
    options = parser.parse_args(arguments)
    if not any((options.data / part).is_dir() for part in ("uci", "learn", "crowd")):
        parser.error(f"{options.data} holds none of the folders uci/, learn/ and crowd/")

    out = options.out or (RESULTS.with_name("reproduce-quick") if options.quick else RESULTS)
    out.mkdir(parents=True, exist_ok=True)
    plan = Plan(options.data, out, tuple(options.methods), **(QUICK if options.quick else {}))
    plan = replace(
        plan,
        repeats=options.repeats or plan.repeats,
        slow_repeats=options.slow_repeats or plan.slow_repeats,
        search_repeats=options.search_repeats or plan.search_repeats,
    )
    for name in options.only:
        report = EXPERIMENTS[name](plan)
        (out / f"{name}.md").write_text(report + "\n", encoding="utf-8")
        print(report, end="\n\n")
        if options.docs:
            update_page(PAGE, name, report, out)


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    main()
