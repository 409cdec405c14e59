import ast
import subprocess
import sys
from pathlib import Path

import pytest

import crowdfit

PACKAGE = Path(crowdfit.__file__).parent
# As in docs/architecture.md. A part may import from any part before it.
LAYERS = [
    *("_core", "_catalogue", "_columns", "_read", "_labels", "_store", "_em", "_metrics"),
    *(
        "_features",
        "simulate",
        "_annotators",
        "_checks",
        "_copies",
        "_aggregate",
        "_rank",
        "_learn",
        "_classify",
        "nn",
        "_plan",
    ),
    *("_audit", "_estimate", "_distributed", "plots", "_compare", "_report", "_workflow", "_cli"),
    *("__init__", "__main__"),
]

HIDE_EXTRAS = """
import sys
from importlib.machinery import PathFinder
HIDDEN = ("torch", "sentence_transformers", "transformers", "dask", "distributed")
HIDDEN += ("pandas", "pyarrow")
class BaseInstall(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in HIDDEN else super().find_spec(name, *rest)
sys.meta_path[sys.meta_path.index(PathFinder)] = BaseInstall
"""
WITHOUT_EXTRAS = HIDE_EXTRAS + "from crowdfit._cli.main import main; main()"


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "crowdfit":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("crowdfit."):
            yield node.module.split(".")[1]


def test_imports_run_one_way_through_the_layers():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert set(imported_parts(path)) <= set(LAYERS[: LAYERS.index(part) + 1]), path


def test_type_checkers_see_every_public_name():
    tree = ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8"))
    seen = {node.asname or node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assert {name for name in dir(crowdfit) if not name.startswith("_")} <= seen


def test_star_import_and_help_work_without_torch():
    code = "import crowdfit; from crowdfit import *; help(crowdfit); print(DawidSkene())"
    result = python(HIDE_EXTRAS + code)
    assert result.stdout.endswith("DawidSkene()\n"), result.stderr


def imported_by(*command):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    result = python(code + "from crowdfit._cli.main import main; main()", *command)
    assert result.returncode == 0, result.stderr
    modules = set(result.stderr.split())
    assert "crowdfit" in modules
    return modules


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "scipy", "sklearn", "polars", "numba", "torch", "matplotlib", "dask"}
    assert not heavy & imported_by("train", "--help")


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train labels.csv --images . --out out --method ma-lfc", "image"),
        ("train labels.csv --features features.csv --out out", "torch"),
        ("train labels.csv --features features.csv --out out --method rcdnn", "torch"),
        ("train labels.csv --text t --embed m --out out --method ma-lfc", "text"),
        ("aggregate labels.csv --out out --scheduler local", "dask"),
    ],
)
def test_a_missing_extra_gives_its_install_command(demo_folder, command, extra):
    result = python(WITHOUT_EXTRAS, *command.split())
    assert result.returncode == 2
    assert f'pip install ".[{extra}]"' in result.stderr


@pytest.mark.parametrize(
    "command", ["aggregate labels.csv", "train labels.csv --features features.csv --method ma-lfc"]
)
def test_the_base_install_is_enough(demo_folder, command):
    result = python(WITHOUT_EXTRAS, *command.split(), "--out", "out")
    assert result.returncode == 0, result.stderr
    assert (demo_folder / "out" / "report.html").exists()


def test_train_without_torch_names_the_methods_that_work():
    result = python(WITHOUT_EXTRAS, "train", "labels.csv", "--features", "x.csv", "--out", "fit")
    assert result.returncode == 2
    usable = result.stderr.partition("These methods work without it:")[2]
    assert "ma-lfc" in usable
    assert "rcdnn" not in usable


def test_the_demo_runs_without_torch_and_says_what_it_left_out(tmp_path):
    result = python(WITHOUT_EXTRAS, "demo", "--out", str(tmp_path))
    assert result.returncode == 0, result.stderr
    assert "RCDNN was left out" in result.stderr
    assert "Noisy-channel EM" in result.stdout
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "numeric"])
def test_a_small_aggregate_imports_nothing_that_it_does_not_use(tmp_path, kind):
    labels = tmp_path / "labels.csv"
    rows = [
        f"{item},{who},{item * (item % 7 != who) % 3}" for item in range(60) for who in range(4)
    ]
    labels.write_text("\n".join(["item,annotator,label", *rows]))
    command = ["aggregate", str(labels), "--kind", kind, "--out", str(tmp_path / "out")]
    unused = {"sklearn", "scipy.stats", "pandas", "numba", "torch", "matplotlib", "dask", "joblib"}
    unused |= {"PIL", "scipy.cluster", *["scipy.linalg"] * (kind == "nominal")}
    assert not unused & imported_by(*command)
