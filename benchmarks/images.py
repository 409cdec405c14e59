"""Trains from a folder of LabelMe's images with the real command, and scores its test images.

python -m benchmarks.images DATA
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl


def crowdfit(*arguments):
    subprocess.run([sys.executable, "-m", "crowdfit", *map(str, arguments)], check=True)


def main(data):
    source = Path(data) / "images" / "labelme"
    with tempfile.TemporaryDirectory() as place:
        work = Path(place)
        for part in ("train", "test"):
            (work / part).mkdir()
            for item, image in pl.read_parquet(source / f"{part}.parquet")["item", "image"].rows():
                (work / part / f"{item}.jpg").write_bytes(image)
        crowdfit("train", source / "labels.csv", "--images", work / "train", "--out", work / "fit")
        crowdfit("predict", work / "fit", "--images", work / "test", "--out", work / "test.csv")
        crowdfit("evaluate", work / "test.csv", "--gold", source / "test_truth.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
