"""What holds for every step and every study."""

import inspect
import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import polars as pl
import pytest

import tapelab.tasks
from tapelab.engine import keys
from tapelab.engine.step import Step
from tapelab.flows.catalogue import STUDIES
from tapelab.models import SavedModel

ROOT = Path(__file__).parents[2]
MODULES = [import_module(module.name) for module in pkgutil.iter_modules(tapelab.tasks.__path__, "tapelab.tasks.")]
STEPS = [step for module in MODULES for step in vars(module).values() if isinstance(step, Step)]

MISTAKEN_FLOW = """
from tapelab.schemas.inputs import Prices, Transactions
from tapelab.schemas.table import DataFrame
from tapelab.tasks import chain as steps

def flow(transactions: DataFrame[Transactions], prices: DataFrame[Prices]) -> None:
    steps.describe_day(transactions=transactions).pairs
    steps.describe_day(transactoins=transactions)
    steps.describe_day(transactions).piars
    steps.describe_day(prices)
    steps.describe_dya(transactions)
"""


def lacks_a_schema(hint):
    inner = get_type_hints(hint).values() if hasattr(hint, "_fields") else get_args(hint)
    return hint is pl.DataFrame or any(map(lacks_a_schema, inner))


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.name)
def test_a_step_declares_all_that_it_takes_and_the_schema_of_every_table_that_it_returns(step):
    function = getattr(import_module(step.module), step.function)
    hints = get_type_hints(function)
    assert set(hints) == {*inspect.signature(function).parameters, "return"}
    assert not lacks_a_schema(hints["return"])


def test_no_two_steps_share_a_name():
    """One step may serve several studies."""
    assert len({step.name for step in STEPS}) == len(set(STEPS)) > 50


def test_no_steps_key_covers_the_top_of_the_package_or_the_engine():
    wide = {"tapelab", "tapelab.notebook", "tapelab.engine.run"}
    assert [step.name for step in STEPS if wide & keys._imported(step.module)] == []


def test_a_changed_figure_redoes_only_the_report_and_its_exports():
    drawing = [step for step in STEPS if "matplotlib" in keys.versions(step.module)]
    assert drawing
    assert [step.name for step in drawing if ".report." not in step.module] == []


def test_a_flow_imports_no_library_that_only_its_steps_need():
    heavy = {"torch", "lightning", "optuna", "catboost", "xgboost", "sklearn", "shap", "networkit", "matplotlib"}
    code = "; ".join([*(f"import tapelab.flows.{study}" for study in STUDIES), "import sys; print(*sys.modules)"])
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not heavy & set(imported)


@pytest.mark.parametrize("study", STUDIES)
def test_every_study_has_the_same_shape(study):
    files = {module.name for module in pkgutil.iter_modules(import_module(f"tapelab.{study}").__path__)}
    assert {"params", "worlds", "simulate", "model", "verdict", "report"} <= files
    assert issubclass(import_module(f"tapelab.{study}.model").Model, SavedModel)
    assert any(step.module == f"tapelab.{study}.verdict" for step in STEPS)


def test_mypy_finds_a_misspelt_argument_output_or_step_and_a_table_of_the_wrong_schema(tmp_path):
    (tmp_path / "mistaken.py").write_text(MISTAKEN_FLOW)
    command = [sys.executable, "-m", "mypy", str(tmp_path / "mistaken.py")]
    output = subprocess.run(command, cwd=ROOT, env=os.environ | {"MYPYPATH": "src"}, capture_output=True, text=True)
    errors = [line for line in output.stdout.splitlines() if "mistaken.py" in line and ": error:" in line]
    assert [(int(line.split(":")[1]), line.rpartition("[")[2][:-1]) for line in errors] == [
        (8, "call-arg"),
        (9, "attr-defined"),
        (10, "arg-type"),
        (11, "attr-defined"),
    ]
