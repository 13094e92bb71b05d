"""Writes docs/parameters.md from the parameter models: `python -m docs.parameters`."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tapelab.flows.catalogue import STUDIES
from tapelab.params import FlowParams, RunParams, ScoreParams, SimulationParams

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """# Parameters

One model per study defines these for the command line (`--test-from`), a `--config` TOML file, Python and the Prefect
UI (all `test_from`). Options override the file. An input is a file, folder, glob or URL, and may be repeated.
"""


def page() -> str:
    parts = [
        INTRODUCTION,
        _table("Every `run` and `score`", FlowParams, BaseModel),
        _table("Every `run`", RunParams, FlowParams),
        _table("Every `score`", ScoreParams, FlowParams),
        _table("Every `simulate`", SimulationParams, BaseModel),
    ]
    for name, study in STUDIES.items():
        parts += [
            _table(f"`run {name}`", study.params, RunParams),
            _table(f"`score {name}`", study.score_params, ScoreParams),
            _table(f"`simulate {name}`", study.simulation, SimulationParams),
        ]
    return "\n".join(parts)


def _table(title: str, model: type[BaseModel], shared: type[BaseModel]) -> str:
    known = {} if shared is BaseModel else shared.model_fields
    schema = model.model_json_schema()
    required = schema.get("required", [])
    rows = [
        f"| `{name}` | {_values(field)} | {_default(field, name in required)} | {field['description']} |"
        for name, field in schema["properties"].items()
        if name not in known or known[name].description != field["description"]
    ]
    return "\n".join([f"## {title}", "", "| Parameter | Values | Default | Meaning |", "|---|---|---|---|", *rows, ""])


def _values(field: dict[str, Any]) -> str:
    field = field.get("anyOf", [field])[0]
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if field.get("type") == "array":
        return f"list: {_values(field['items'])}"
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = [f"{sign} {field[name]:,}" for name, sign in signs.items() if name in field]
    return ", ".join(bounds) or field.get("format", field.get("type", ""))


def _default(field: dict[str, Any], required: bool) -> str:
    return "required" if required else "" if field.get("default") in (None, [], {}) else f"`{field['default']}`"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
