"""Describes the public interface, and finds where one description breaks an earlier one.

``released_interface.json`` is this description of the last release. To renew it at a release, run
this file from the repository's root.
"""

import dataclasses
import inspect
import json
import warnings
from contextlib import chdir
from enum import Enum
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args, get_origin

import polars as pl
from sklearn.base import BaseEstimator, is_classifier
from typer.main import get_command
from typer.testing import CliRunner

import crowdfit
from crowdfit._cli.main import app

SNAPSHOT = Path(__file__).with_suffix(".json")
INPUTS = Path(__file__).parents[1] / "fixtures" / "models"
MODULES = ("crowdfit", "crowdfit.simulate", "crowdfit.nn", "crowdfit.plots")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# Only names matter here, so every fit is as short as it can be.
QUICK = {"epochs": 1, "max_iter": 2, "n_init": 1, "time_budget": 0.01, "random_state": 0}
# The keys of these objects name what a default method tried, and a default may change.
OPEN_OBJECTS = ("families", "skipped", "annotator_models")
RUNS = {
    "aggregate": "aggregate labels.csv --gold gold.csv --out aggregate",
    "aggregate parquet": "aggregate labels.csv --method dawid-skene --output-format parquet "
    "--out parquet",
    "aggregate update": "aggregate labels.csv --update aggregate/model.crowdfit --out update",
    "train": "train labels.csv --features features.csv --set time_budget=0.01 --out train",
    "train rcdnn": "train labels.csv --features features.csv --method rcdnn --set epochs=1 "
    "--out rcdnn",
    "predict features": "predict train/model.crowdfit --features features.csv --out a.csv",
    "predict labels": "predict aggregate/model.crowdfit --labels labels.csv --out b.csv",
    "predict both": "predict train/model.crowdfit --features features.csv --labels labels.csv "
    "--out c.csv",
    "evaluate": "evaluate a.csv --gold gold.csv --json",
    "convert": "convert labels.csv --out converted.csv",
    "simulate": "simulate table.csv --spammers 1 --out simulate",
    "compare": "compare labels.csv --gold gold.csv --methods majority,dawid-skene,one-coin "
    "--splits 2 --out compare",
}


def signature(function):
    """Each parameter as "name KIND" or "name KIND default"."""
    return [
        f"{p.name} {p.kind.name}" + ("" if p.default is p.empty else f" {p.default!r}")
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]


def members(name, kind):
    """The methods, properties and fields that crowdfit's own classes give to ``kind``."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("crowdfit")]
    names = {member for base in own for member in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    found = {}
    for member in names:
        public = not member.startswith("_") or member in ("__len__", "__getitem__", "__iter__")
        if public and not member.endswith("_request"):  # scikit-learn generates those
            value = getattr(kind, member, None)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            found[f"{name}.{member}"] = signature(value) if is_method else None
    return found


def describe_python():
    """Every public name, with its signature if it is called."""
    found = {}
    for module in map(import_module, MODULES):
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            found[name] = signature(value) if callable(value) and not is_error else None
            if is_error:
                found |= {f"{name} is a {base.__name__}": None for base in value.__mro__[1:]}
            elif inspect.isclass(value):
                found |= members(name, value)
    # Users get Annotations from its readers; the constructor takes a private type.
    return found | {"crowdfit.Annotations": None}


def describe_results(estimators):
    """The fitted attributes of the ``estimators``, and what the functions return."""
    y = crowdfit.read_annotations(INPUTS / "labels.csv")
    features = pl.read_csv(INPUTS / "features.csv").drop("words")
    names, tables = {}, {}
    for name in estimators:
        model = getattr(crowdfit, name)()
        model.set_params(**{key: QUICK[key] for key in QUICK.keys() & model.get_params().keys()})
        model.fit(*((features, y) if is_classifier(model) else (y,)))
        fitted = [key for key in dir(model) if key[-1] == "_" != key[0] and hasattr(model, key)]
        names |= dict.fromkeys(f"{name}.{key}" for key in fitted)
    model = crowdfit.DawidSkene().fit(y)
    results = {
        "audit()": crowdfit.audit(model, y),
        "agreement()": crowdfit.agreement(y),
        "agreement().raw": crowdfit.agreement(y).raw,
        "compare()": crowdfit.compare(y, ["majority", "dawid-skene", "one-coin"], splits=2),
    }
    for name, result in results.items():
        own = members(name, type(result))
        names |= own
        for member in own:
            if isinstance(value := getattr(result, member.rpartition(".")[2]), pl.DataFrame):
                tables[member] = value.columns
    tables["Annotations.to_frame()"] = y.to_frame().columns
    return {"names": names, "tables": tables}


def choices(annotation):
    """The values that a parameter's type allows; none if any will do."""
    if inspect.isclass(annotation) and issubclass(annotation, Enum):
        return [member.value for member in annotation]
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def describe_commands():
    """Every argument by its position, and every flag by each of its spellings."""
    root, found = get_command(app), {}
    for name, command in {"crowdfit": root, **root.commands}.items():
        declared = inspect.signature(command.callback).parameters
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        for p in command.params:
            default = p.default.value if isinstance(p.default, Enum) else p.default
            facts = {
                "required": p.required,
                "default": None if p.required or default in (None, (), []) else str(default),
                "takes_value": not getattr(p, "is_flag", False),
                "many": p.multiple or p.nargs == -1,
                "choices": choices(declared[p.name].annotation),
            }
            keys = [f"#{arguments.index(p)}"] if p in arguments else p.opts + p.secondary_opts
            found |= {f"{name} {key}": facts for key in keys}
        found[name] = None
    return found


def json_keys(value, path=""):
    if isinstance(value, list):
        return {key for entry in value for key in json_keys(entry, f"{path}[]")}
    if not isinstance(value, dict) or path.endswith(OPEN_OBJECTS):
        return set()
    paths = {f"{path}.{key}": entry for key, entry in value.items()}
    return set(paths).union(*(json_keys(entry, key) for key, entry in paths.items()))


def describe_outputs():
    """The files that the commands write, with their JSON keys and their columns."""
    names, tables = set(), {}
    with TemporaryDirectory() as folder, chdir(folder):
        labels, features = (pl.read_csv(INPUTS / f"{name}.csv") for name in ("labels", "features"))
        gold = labels.unique("item", keep="first", maintain_order=True).drop("annotator")
        labels.write_csv("labels.csv")
        features.drop("words").write_csv("features.csv")
        gold.write_csv("gold.csv")
        features.drop("words").join(gold, on="item", maintain_order="left").write_csv("table.csv")
        for run, line in RUNS.items():
            result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
            assert result.exit_code == 0, result.output
            if line.endswith("--json"):
                names |= json_keys(json.loads(result.stdout), f"{run}: ")
                continue
            out = Path(line.split()[-1])
            for path in filter(Path.is_file, out.glob("[!.]*") if out.is_dir() else [out]):
                names.add(name := f"{run}: {path.name}")
                if path.suffix == ".json":
                    names |= json_keys(json.loads(path.read_text()), f"{name} ")
                elif read := {".csv": pl.read_csv, ".parquet": pl.read_parquet}.get(path.suffix):
                    tables[name] = read(path).columns
    return {"names": dict.fromkeys(names), "tables": tables}


def signature_breaks(old, new):
    """Why a call that suited the parameters ``old`` might not suit ``new``."""
    before, now = (
        {name: rest for name, *rest in (p.split(" ", 2) for p in parameters)}
        for parameters in (old, new)
    )
    was, is_now = ([n for n, p in side.items() if p[0] in POSITIONAL] for side in (before, now))
    if is_now[: len(was)] != was:
        yield f"its positional parameters were {was} and are {is_now}"
    for name, (kind, *default) in before.items():
        if name not in now:
            yield f"{name} is gone"
        elif now[name][0] not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} was {kind} and is {now[name][0]}"
        elif default and now[name][1:] != default:
            yield f"the default of {name} was {default} and is {now[name][1:]}"
    for name, (kind, *default) in now.items():
        if name not in before and not default and not kind.startswith("VAR"):
            yield f"{name} is new and has no default"


def flag_breaks(old, new):
    if new["required"] and not old["required"]:
        yield "it is now required"
    if not old["required"] and new["default"] != old["default"]:
        yield f"its default was {old['default']} and is {new['default']}"
    if new["takes_value"] != old["takes_value"] or old["many"] > new["many"]:
        yield "it takes another number of values"
    if new["choices"] and not (old["choices"] and set(old["choices"]) <= set(new["choices"])):
        yield f"its choices were {old['choices'] or 'open'} and are {new['choices']}"


def column_breaks(old, new):
    if [column for column in new if column in old] != old:
        yield f"its columns were {old} and are {new}"


def breaks(old, new, compare=signature_breaks):
    """Every way in which ``new`` fails a user of ``old``. Additions are no break."""
    found = [f"{name} is gone" for name in old if name not in new]
    for name in old.keys() & new.keys():
        if old[name] is not None and new[name] is None:
            found.append(f"{name} can no longer be called")
        elif old[name] is not None:
            found += [f"{name}: {why}" for why in compare(old[name], new[name])]
    return sorted(found)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    classes = {name: getattr(crowdfit, name) for name in crowdfit.__all__}
    estimators = [
        name
        for name, value in classes.items()
        if inspect.isclass(value) and issubclass(value, BaseEstimator)
    ]
    description = {
        "python": describe_python(),
        "commands": describe_commands(),
        "estimators": estimators,
        "results": describe_results(estimators),
        "outputs": describe_outputs(),
    }
    SNAPSHOT.write_text(json.dumps(description, indent=1, sort_keys=True) + "\n")
