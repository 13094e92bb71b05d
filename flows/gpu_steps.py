"""The flow that the `gpu` pool runs for a study."""

from prefect import flow

from tapelab.engine import gpu_pool
from tapelab.store.files import Store


@flow(name="gpu-steps", persist_result=False)
def run(store: str, requests: str) -> None:
    """Network search, training and influence, sent here by a study. Not for starting by hand."""
    gpu_pool.serve(Store(store), requests)
