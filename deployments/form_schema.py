"""A form as Prefect's server and UI read it, and messages in the form's own terms."""

import json
import re
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

# Such as `--tick-size`, `--no-resume` or `--columns.bid`.
_OPTION = re.compile(r"`?(?<![\w-])--(?P<no>no-)?(?P<name>[a-z][a-z0-9-]*)(?P<key>\.\w+)?`?")
# Such as `--columns.price 'Last Price'`, or `--sides.ASK buy --sides.BID sell`.
_ENTRY = r"--(?:columns|sides)\.(\S+) ('[^']*'|NAME|none\b|(?:buy|sell)[\w|]*)"
_ENTRIES = re.compile(rf"{_ENTRY}(?: {_ENTRY})*")
_COMMANDS = {
    re.compile(r"run `tapelab models promote [^`]*`"): "promote one, from the overview or with models/promote",
    re.compile(r"see `tapelab models list`"): "the overview lists them",
}


def schema_of(form: type[BaseModel]) -> dict[str, Any]:
    """A field that is left empty holds no value, so it takes the deployment's parameter, or else its default.

    The UI saves every null and default that a schema offers, and a schedule's copy of one beats the deployment's own
    parameter. So no field offers a null, and its default is in its description.
    """
    schema = form.model_json_schema()
    return _section(schema, schema.pop("$defs", {})) | {"title": "Parameters"}


def in_form_terms(text: str, fields: Collection[str]) -> str:
    """The text, with the command line's options that stand for these fields spelt as the form spells them."""

    def mapping(entries: re.Match[str]) -> str:
        pairs = {key: value.strip("'") for key, value in re.findall(_ENTRY, entries[0])}
        return f"{entries[0][2:].partition('.')[0]} = {json.dumps(pairs, ensure_ascii=False)}"

    def field(option: re.Match[str]) -> str:
        name = option["name"].replace("-", "_")
        return f"“{name}{option['key'] or ''}”{' switched off' * bool(option['no'])}" if name in fields else option[0]

    for command, instead in _COMMANDS.items():
        text = command.sub(instead, text)
    return _OPTION.sub(field, _ENTRIES.sub(mapping, text))


def _section(model: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    properties = {
        name: _field(name, field, model["properties"], definitions) | {"position": position}
        for position, (name, field) in enumerate(model["properties"].items())
    }
    return {key: value for key, value in model.items() if key != "description"} | {"properties": properties}


def _field(name: str, field: dict[str, Any], siblings: Collection[str], definitions: dict[str, Any]) -> dict[str, Any]:
    kinds = [kind for kind in field.get("anyOf", [{}]) if kind.get("type") != "null"]
    field = {key: value for key, value in field.items() if key != "anyOf"}
    field = (kinds[0] if len(kinds) == 1 else {"anyOf": kinds}) | field
    if reference := field.pop("$ref", None):  # a form within the form, which stays folded until it is wanted
        inner = _section(definitions[reference.rpartition("/")[2]], definitions) | {"title": "Change parameters"}
        field["anyOf"] = [{"title": "As deployed", "type": "object", "maxProperties": 0}, inner]
    if field.get("type") == "object":  # Duplicate has the server check a mapping while it is still the text typed
        field.pop("additionalProperties", None)
    description = in_form_terms(field.get("description", ""), siblings)
    default = field.get("default")
    if not isinstance(default, bool):  # a switch cannot be empty, so it shows its default
        field.pop("default", None)
        if default not in (None, [], {}):
            values = default if isinstance(default, list) else [default]
            description += f" Default: {', '.join(str(value).removesuffix('.0') for value in values)}."
    title = field.get("title", "")
    return field | {"title": title if title.endswith(f" {name}") else name, "description": description}
