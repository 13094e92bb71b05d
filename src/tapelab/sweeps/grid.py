"""A sweep's parameters, and the runs that they stand for."""

import math
import re
from collections.abc import Mapping, Sequence
from copy import copy
from itertools import product
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError, create_model

from tapelab.errors import InputError, explain
from tapelab.own.options import code_options, shown_code
from tapelab.params import RunParams

COMPARISON = "a comparison of runs"  # what the folder of a sweep holds
MOST_RUNS = 1000
MARKET = "{market}"
SHARED = ("out", "store")  # by all of a sweep's runs

Axes = dict[str, list[Any]]  # each parameter's values; None stands for its default


class SweepOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    vary: list[str] = Field(
        [],
        description="A parameter and its values, such as fee=1,4.2,8 or 'depths=[3,5],[6]'; an empty value is the "
        "default. Give several for a grid.",
    )
    markets: list[str] = Field(
        [], description=f"A run for each of these markets. Its name fills {MARKET} in any option."
    )


class Sweep(BaseModel):
    """What a sweep's flow is given. Prefect shows the values that vary, and not every run's parameters."""

    study: str
    out: Path
    store: str | None
    vary: dict[str, list[str]]
    runs: SkipValidation[dict[str, RunParams]] = Field(exclude=True)  # by a name that says how each differs


def sweep_options(params: type[RunParams]) -> type[SweepOptions]:
    """The study's options as a sweep's command takes them. Any may be varied, so each run validates its own."""
    fields: dict[str, Any] = {name: (field.annotation, copy(field)) for name, field in params.model_fields.items()}
    for name in params.input_names():
        fields[name] = (list[str] | str, Field([], description=params.model_fields[name].description))
    return create_model("Sweep", __base__=SweepOptions, **fields)


def plan(
    study: str,
    kind: type[RunParams],
    options: Mapping[str, Any],
    vary: Mapping[str, Sequence[Any]] | Sequence[str] = (),
    markets: Mapping[str, Mapping[str, Any]] | Sequence[str] = (),
) -> Sweep:
    """`kind` is the study's parameters. `markets` may give each market options of its own."""
    axes = _axes(kind, vary, [name for names in _listed(markets) for name in names.split(",")])
    if "out" not in options:
        raise InputError("--out: required")
    own = markets if isinstance(markets, Mapping) else {}
    runs: dict[str, RunParams] = {}
    for values in product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        name = _name(len(runs) + 1, chosen, code_options(kind))
        fields = {**options, **own.get(chosen.get("market") or "", {}), **chosen}
        fields = {key: _filled(value, fields.get("market")) for key, value in fields.items() if value is not None}
        try:
            runs[name] = kind(**fields | {"out": Path(options["out"], "runs", name)})
        except ValidationError as error:
            raise InputError(f"the run {name}: {explain(error)}") from None
    distinct = {repr(run.model_dump(exclude={"out", "market"})) for run in runs.values()}
    if len(distinct) < len(runs) and len(axes.get("market", ())) > 1 and not code_options(kind) & axes.keys():
        raise InputError(f"two markets would get the same input; put {MARKET} in a path, or in --symbols")
    shown = {name: [_shown(name, value, code_options(kind)) for value in values] for name, values in axes.items()}
    return Sweep(study=study, out=Path(options["out"]).expanduser(), store=options.get("store"), vary=shown, runs=runs)


def _axes(kind: type[RunParams], vary: Mapping[str, Sequence[Any]] | Sequence[str], markets: list[str]) -> Axes:
    pairs: list[tuple[str, Sequence[Any]]] = [("market", markets)] * bool(markets)
    pairs += vary.items() if isinstance(vary, Mapping) else map(_parsed, _listed(vary))
    axes: Axes = {}
    for spelt, values in pairs:
        name = spelt.removeprefix("--").replace("-", "_")
        if name not in kind.model_fields or name in SHARED:
            raise InputError(f"--vary: {spelt!r} is not a parameter that a sweep of this study can vary")
        if name in axes:
            raise InputError(f"--vary: {name} is varied twice; give all of its values at once")
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"--vary: give {name} a list of values")
        takes_list = _takes_list(kind.model_fields[name].annotation)
        axes[name] = [one if one is None or not takes_list else _listed(one) for one in values]
    if not axes:
        raise InputError("say what to sweep, with --vary NAME=VALUE,VALUE or --markets")
    if (count := math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise InputError(f"the sweep has {count:,} runs, and the limit is {MOST_RUNS:,}")
    return axes


def _parsed(text: str) -> tuple[str, list[Any]]:
    """Commas part the values, except within the brackets of a list."""
    name, equals, values = text.partition("=")
    if not equals:
        raise InputError(f"--vary: {text!r} should be a parameter and its values, such as seed=1,2,3")
    parts = [part.strip() for part in re.split(r",(?![^\[]*\])", values)]
    return name.strip(), [
        [item.strip(" \"'") for item in part[1:-1].split(",") if item.strip()]
        if part.startswith("[") and part.endswith("]")
        else part or None
        for part in parts
    ]


def _takes_list(annotation: Any) -> bool:
    return any(get_origin(one) in (list, tuple) for one in (annotation, *get_args(annotation)))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | Mapping) else [value]


def _filled(value: Any, market: str | None) -> Any:
    if isinstance(value, list | tuple):
        return [_filled(one, market) for one in value]
    return str(value).replace(MARKET, market) if market and isinstance(value, str | Path) else value


def _name(number: int, chosen: Mapping[str, Any], code: list[str]) -> str:
    """Such as `02-fee-4.2`. It is a folder's name too."""
    words = [f"{name}-" * (name != "market") + _shown(name, value, code) for name, value in chosen.items()]
    return re.sub(r"[^\w.+-]+", "-", f"{number:02}-{'-'.join(words)}")[:60].rstrip("-.")


def _shown(name: str, value: Any, code: list[str]) -> str:
    """Code by its name, and a path by its last part."""
    if value is None:
        return "default"
    if name in code:
        return shown_code(value).rpartition(":")[2]
    return "-".join(str(one).rstrip("/").rpartition("/")[2] for one in _listed(value))
