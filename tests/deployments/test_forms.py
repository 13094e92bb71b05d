"""The deployments' forms, as Prefect's UI and `prefect deployment run` read them."""

import json

import jsonschema
import pytest

from tapelab.deployments.entrypoints import DEPLOYMENTS
from tapelab.deployments.form_schema import in_form_terms
from tapelab.flows.catalogue import STUDIES

BY_NAME = {f"{deployment.flow_name}/{deployment.name}": deployment for deployment in DEPLOYMENTS}


def fields_of(schema):
    for field in schema.get("properties", {}).values():
        yield field
        for branch in field.get("anyOf", []):
            yield from fields_of(branch)


@pytest.mark.parametrize("name", BY_NAME)
def test_a_form_is_described_in_its_own_terms_and_offers_nothing_that_the_ui_would_save_unasked(name):
    schema = BY_NAME[name].schema
    jsonschema.Draft202012Validator.check_schema(schema)
    assert '"null"' not in json.dumps(schema)
    assert "$ref" not in json.dumps(schema)
    for field in fields_of(schema):
        assert field["description"]
        assert " --" not in field["description"]
        assert "default" not in field or field["type"] == "boolean"


@pytest.mark.parametrize("study", STUDIES)
def test_every_parameter_keeps_its_name_and_the_inputs_come_first(study):
    for name, params in (("study", STUDIES[study].params), ("score", STUDIES[study].score_params)):
        deployment = BY_NAME[f"{study}/{name}"]
        jsonschema.validate(deployment.parameters, deployment.schema)
        fields = deployment.schema["properties"]
        assert fields.keys() >= params.model_fields.keys()
        titles = [field["title"] for field in sorted(fields.values(), key=lambda field: field["position"])]
        assert titles[: len(params.input_names())] == params.input_names()
        groups = [title.rpartition(" · ")[0] for title in titles]
        assert groups == sorted(groups, key=groups.index), "a group's fields stand together"
        assert groups.count("") <= 8


def test_a_default_is_in_its_fields_description():
    assert BY_NAME["extrema/study"].schema["properties"]["window"]["description"].endswith("Default: 500.")


@pytest.mark.parametrize(
    ("text", "reworded"),
    [
        ("give --instrument, or both --tick-size and --fee.", "give “instrument”, or both “tick_size” and “fee”."),
        ("as in --columns.price 'Last Price'.", 'as in columns = {"price": "Last Price"}.'),
        ("--sides.A buy --sides.B sell, or", 'sides = {"A": "buy", "B": "sell"}, or'),
        ("see --columns.bid and --columns.ask", "see “columns.bid” and “columns.ask”"),
        ("--no-resume uses the input alone", "“resume” switched off uses the input alone"),
        ("run `tapelab models promote chain RUN_DIR`", "promote one, from the overview or with models/promote"),
        ("prefect worker start --pool gpu; /data/a--fee.csv", "prefect worker start --pool gpu; /data/a--fee.csv"),
    ],
)
def test_a_message_names_the_forms_fields_and_leaves_other_options_alone(text, reworded):
    assert in_form_terms(text, BY_NAME["extrema/score"].form.model_fields) == reworded
