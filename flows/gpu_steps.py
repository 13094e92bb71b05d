"""The flow that the `gpu` pool runs for a study."""

import importlib
import pkgutil
from typing import Any

from prefect import flow

import tapelab.tasks
from tapelab.store.files import Store
from tapelab.store.refs import Ref
from tapelab.tasks.dispatch import Batch, Call, task_of
from tapelab.tasks.step import Step


@flow(name="gpu-steps", persist_result=False)
def run(store: str, work: Ref) -> None:
    """Network search, training and influence, sent here by a study. Not for starting by hand."""
    for module in pkgutil.iter_modules(tapelab.tasks.__path__, "tapelab.tasks."):
        importlib.import_module(module.name)
    shared = Store(store)
    if not shared.holds(work):
        raise RuntimeError(f"This worker does not see the study's store at {store}. All workers must share it.")
    signature, calls, common = shared.load(work, tuple[str, list[Call], dict[str, Any]])
    step = Step.declared[signature]
    task_of(step, persist_result=False)(Batch(step, shared, calls, common))
