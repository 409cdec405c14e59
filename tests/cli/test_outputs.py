"""No command loses a user's file, and earlier results are replaced whole."""

import json
import os
import resource
import shlex
import shutil
import signal
import stat
import threading
from pathlib import Path

import polars as pl
import pytest

from crowdfit import InputError
from crowdfit._core.files import scratch_folder, staged_file

pytestmark = pytest.mark.usefixtures("demo_folder")
FIT = ("aggregate", "labels.csv", "--method", "majority", "--out")


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def copy(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def forget_outputs(record):
    """Make a folder look as the first release left it."""
    summary = json.loads(Path(record).read_text())
    del summary["outputs"]
    Path(record).write_text(json.dumps(summary))
    annotators = Path(record).with_name("annotators.csv")
    pl.read_csv(annotators).drop("quality").write_csv(annotators)


@pytest.mark.parametrize(
    ("source", "mine", "command"),
    [
        ("labels.csv", "review.csv", "aggregate review.csv --out ."),
        ("gold.csv", "g/consensus.csv", "aggregate labels.csv --gold g/consensus.csv --out g"),
        ("labels.csv", "parts/a.csv", "convert parts --out parts/a.csv"),
        ("labels.csv", "parts/review.csv", "aggregate parts --out parts"),
        ("gold.csv", "o/annotators.csv", "aggregate labels.csv --out o"),
        ("gold.csv", "o/summary.json", "aggregate labels.csv --out o"),
        ("gold.csv", "o/consensus/notes.csv", "aggregate labels.csv --scheduler local --out o"),
        ("features.csv", "o/review.csv", "train labels.csv --features o/review.csv --out o"),
        ("gold.csv", "o/runs.csv", "compare labels.csv --out o"),
        ("labels.csv", "o/labels.csv", "simulate gold.csv --out o"),
        ("gold.csv", "o/report.html", "demo --out o"),
    ],
)
def test_a_users_file_is_never_replaced(run, source, mine, command):
    copy(source, mine)
    before = contents()
    assert mine.removeprefix("./") in run(*shlex.split(command), status=2).stderr
    assert contents() == before


@pytest.mark.parametrize("released", [False, True])
def test_a_result_that_the_user_has_worked_in_is_kept(run, released):
    run(*FIT, "out")
    if released:
        forget_outputs("out/summary.json")
    pl.read_csv("out/review.csv").with_columns(checked=True).write_csv("out/review.csv")
    before = contents()
    assert "review.csv" in run(*FIT, "out", status=2).stderr
    assert contents() == before


def test_a_link_among_the_results_is_not_written_through(run):
    run(*FIT, "out")
    Path("out/consensus.csv").rename("mine.csv")
    Path("out/consensus.csv").symlink_to("../mine.csv")
    run(*FIT, "out", status=2)
    assert Path("out/consensus.csv").is_symlink()


def test_a_summary_cannot_have_files_outside_its_folder_removed(run):
    run(*FIT, "out")
    summary = json.loads(Path("out/summary.json").read_text())
    summary["outputs"] |= {"../gold.csv": None, str(Path("features.csv").absolute()): None}
    Path("out/summary.json").write_text(json.dumps(summary))
    run(*FIT, "out")
    assert {"gold.csv", "features.csv"} <= set(os.listdir())


@pytest.mark.parametrize("released", [False, True])
def test_earlier_results_are_replaced_whole(run, released):
    run(*FIT, "out")
    if released:
        forget_outputs("out/summary.json")
    Path("out/notes.txt").write_text("mine")
    copy("gold.csv", "out/.partial-k1lled_0/consensus.csv")
    run(*FIT, "out", "--output-format", "parquet")
    tables = {f"{name}.parquet" for name in ("consensus", "annotators", "review")}
    others = {"summary.json", "report.html", "model.crowdfit", "notes.txt"}
    assert set(os.listdir("out")) == tables | others


def test_the_scratch_folder_of_a_live_run_is_left_alone(run):
    with scratch_folder(Path("out")) as scratch:
        (scratch / "consensus.csv").write_text("half")
        run(*FIT, "out")
        assert (scratch / "consensus.csv").exists()


@pytest.mark.parametrize("out", ["parts", "parts/results"])
def test_a_rerun_does_not_read_its_own_results(run, out):
    copy("labels.csv", "parts/a.csv")
    run("aggregate", "parts", "--out", out)
    first = Path(out, "consensus.csv").read_bytes()
    assert "not read as labels" in run("aggregate", "parts", "--out", out).stderr
    assert Path(out, "consensus.csv").read_bytes() == first


def test_a_table_written_into_an_input_folder_is_not_read_back(run):
    copy("labels.csv", "parts/a.csv")
    assert "inside the input folder" in run("convert", "parts", "--out", "parts/all.csv").stderr
    run("convert", "parts", "--out", "parts/all.csv", status=2)


def test_a_named_link_or_pipe_is_written_through(run):
    expected = run("convert", "labels.csv").stdout
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    run("convert", "labels.csv", "--out", "link.csv")
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").read_text() == expected
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == 0o600

    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    run("convert", "labels.csv", "--out", "pipe")
    reader.join(10)
    assert received == [expected]


@pytest.mark.parametrize("name", ["votes.xlsx", "votes.json", "votes.csv.gz", "a.JPG", "a.pdf"])
def test_a_name_of_another_format_never_receives_csv(run, name):
    assert ".csv" in run("convert", "labels.csv", "--out", name, status=2).stderr
    assert not Path(name).exists()


@pytest.mark.parametrize("table_format", ["csv", "parquet"])
def test_a_failed_write_names_the_file_and_keeps_earlier_results(run, table_format):
    run(*FIT, "out")
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        result = run(*FIT, "out", "--output-format", table_format, status=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert f"Cannot write out/consensus.{table_format}" in result.stderr
    assert contents() == before


def test_a_failed_write_inside_a_run_names_no_scratch_folder():
    def write_page():
        with scratch_folder(Path("out")) as results, staged_file(results / "report.html") as page:
            page.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match=r"Cannot write out/report\.html: No space"):
        write_page()


def test_predict_reads_files_as_the_fit_did(run):
    names = {"item": "bottle", "annotator": "taster", "label": "grape"}
    labels = pl.read_csv("labels.csv").with_row_index()
    skipped = labels.with_columns(label=pl.when(pl.col("index") % 9 > 0).then("label"))
    skipped = skipped.fill_null("skip").drop("index")
    skipped.rename(names).write_csv("own.csv")
    skipped.write_csv("usual.csv")
    pl.read_csv("features.csv").rename({"item": "bottle"}).write_csv("bottles.csv")
    flags = [part for role, name in names.items() for part in (f"--{role}", name)]
    flags += ["--missing", "skip"]
    run("train", "own.csv", "--features", "bottles.csv", "--method", "ma-lfc", "--out", "m", *flags)
    run(
        "predict", "m", "--labels", "own.csv", "--features", "bottles.csv", "--out", "a.csv", *flags
    )
    run("predict", "m", "--labels", "own.csv", "--features", "bottles.csv", "--out", "b.csv")
    run("predict", "m", "--labels", "usual.csv", "--features", "features.csv", "--out", "c.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text() == Path("c.csv").read_text()


def test_no_roundabout_name_reaches_an_input_or_a_workbook(run):
    Path("mine.xlsx").write_text("mine")
    Path("link.csv").symlink_to("mine.xlsx")
    before = contents()
    for out in ("absent/../labels.csv", "link.csv"):
        run("convert", "labels.csv", "--out", out, status=2)
    assert "no workbook" in run(*FIT, "results.xlsx", status=2).stderr
    assert contents() == before
