"""A sweep: a study's runs one after another, in one flow and on one cache, and then the page that compares them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from prefect import flow

from tapelab import folders, sources
from tapelab.engine import artifacts
from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES
from tapelab.flows.study_flow import opened
from tapelab.params import RunParams
from tapelab.progress import log
from tapelab.report.page import HEADINGS
from tapelab.store.variants import among_variants
from tapelab.sweeps.comparison import Comparison, compare
from tapelab.sweeps.grid import COMPARISON, Sweep


@flow(name="sweep", persist_result=False, validate_parameters=False)
def sweep(params: Sweep) -> Comparison:
    """Run a study for each of a grid of parameters or a list of markets, and judge the runs together."""
    runs = {name: _checked(name, one) for name, one in params.runs.items()}
    folders.require_writable(params.out, COMPARISON)
    if folders.marker_of(params.out) is None:  # so that a sweep which stops halfway may go on in the same folder
        with folders.replacing(params.out, COMPARISON):
            pass
    siblings = Counter(map(_market_of, runs.values()))
    for number, (name, one) in enumerate(runs.items(), 1):
        log.info("run %d of %d: %s", number, len(runs), name)
        with _naming(name), among_variants(siblings[_market_of(one)]):
            STUDIES[params.study].flow("study").fn(one)
    comparison = compare([one.out for one in runs.values()], params.out)
    if artifacts.in_flow_run():
        _publish(params, comparison)
    return comparison


@contextmanager
def _naming(run: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"the run {run}: {error}") from error


def _checked(name: str, params: RunParams) -> RunParams:
    """What can be refused at once is refused before the first run starts."""
    with _naming(name):
        sources.find(params.input_paths())
        return opened(params)


def _market_of(params: RunParams) -> object:
    """Runs that name no market are of one if they share their first input."""
    return params.market or params.default_market(), *getattr(params, params.input_names()[0])


def _publish(params: Sweep, comparison: Comparison) -> None:
    summary = comparison.summary
    link = artifacts.copy_pages(
        comparison.folder, ["report.html", *(f"runs/{name}/report.html" for name in params.runs)]
    )
    heading = [*["Simulated input"] * summary.simulated, HEADINGS[summary.verdict]]
    body = artifacts.as_text(f"{summary.reason} The sweep’s folder is {comparison.folder}.")
    artifacts.show_card(f"{params.study}-sweep-verdict", heading, body, {"Open the report": link})
