"""Writes docs/parameters.md from the parameter models: `python -m docs.parameters`."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tapelab.flows.catalogue import STUDIES
from tapelab.params import FlowParams, RunParams, ScoreParams, SimulationParams
from tapelab.readers.options import ReadOptions

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """<!-- Written by `python -m docs.parameters`. Edit the models, not this page. -->
# Parameters

One model per study defines these for the command line (`--test-from`), and for a `--config` file, Python and the
Prefect UI (all `test_from`). Options override the file. An input is a file, folder, glob or URL, and may be repeated.

```toml
prices = "ethusdt.csv"
transactions = ["eth/2020/", "eth/2021/*.csv.gz"]
test_from = 2021-01-01
out = "runs/eth"
```
"""


def page() -> str:
    parts = [
        INTRODUCTION,
        _table("Every `run` and `score`", FlowParams, ReadOptions),
        _table("Every `run`", RunParams, FlowParams),
        _table("Every `score`", ScoreParams, FlowParams),
        _table("Every `simulate`", SimulationParams),
        _table("Reading files, in `run`, `score` and `inspect`", ReadOptions),
    ]
    for name, study in STUDIES.items():
        parts += [
            _table(f"`run {name}`", study.params, RunParams),
            _table(f"`score {name}`", study.score_params, ScoreParams, like=study.params),
            _table(f"`simulate {name}`", study.simulation, SimulationParams),
        ]
    return "\n".join(parts)


def _table(title: str, model: type[BaseModel], *shared: type[BaseModel], like: type[BaseModel] | None = None) -> str:
    """Parameters of `shared` are left out, and those of `like` are only named."""
    schema = model.model_json_schema()
    own = [name for name in model.model_fields if not any(_same(name, model, other) for other in shared)]
    repeated = [name for name in own if like and _same(name, model, like)]
    rows = [
        f"| `{name}` | {_values(field)} | {_default(field, name in schema.get('required', []))} | {_meaning(field)} |"
        for name, field in schema["properties"].items()
        if name in own and name not in repeated
    ]
    lines = [f"## {title}", ""]
    if repeated:
        lines += [f"As in `run`: {', '.join(f'`{name}`' for name in repeated)}.", ""]
    if rows:
        lines += ["| Parameter | Values | Default | Meaning |", "|---|---|---|---|", *rows, ""]
    return "\n".join(lines)


def _same(name: str, model: type[BaseModel], other: type[BaseModel]) -> bool:
    return name in other.model_fields and other.model_fields[name].description == model.model_fields[name].description


def _values(field: dict[str, Any]) -> str:
    field = field.get("anyOf", [field])[0]
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if field.get("type") == "array":
        return f"list: {_values(field['items'])}"
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = [f"{sign} {field[name]:,}".removesuffix(".0") for name, sign in signs.items() if name in field]
    return ", ".join(bounds) or field.get("format", field.get("type", "")).replace("object", "mapping")


def _default(field: dict[str, Any], required: bool) -> str:
    default = field.get("default")
    shown = default if isinstance(default, str) else json.dumps(default)
    return "required" if required else "" if default in (None, [], {}) else f"`{shown}`"


def _meaning(field: dict[str, Any]) -> str:
    return field["description"].replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
