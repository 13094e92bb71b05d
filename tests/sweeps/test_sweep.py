"""Sweeps and comparisons, on the chain study."""

import json
from datetime import UTC, datetime

import pytest

import tapelab
from benchmarks.calibration.chain import Study, wicks
from tapelab.chain.params import Params, Simulation
from tapelab.cli.main import main
from tapelab.deployments.outcomes import Trigger
from tapelab.deployments.sweeps import sweep_deployment
from tapelab.errors import InputError
from tapelab.flows import study_flow
from tapelab.flows.catalogue import STUDIES
from tapelab.statistics.multiplicity import Variants
from tapelab.store.files import Store
from tapelab.store.models import Models
from tapelab.sweeps.grid import plan


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    Study(Simulation(world="wicks", days=620), graphs=False).prices.write_csv(folder / "prices.csv")
    return {"prices": folder / "prices.csv", "store": str(folder / "store"), "seeds": 1, "out": folder / "sweep"}


def gap(days):
    return (days["open"] / days["close"].shift()).alias("<b>gap</b>") * days["rsi"]


@pytest.fixture(scope="module")
def swept(options):
    return tapelab.sweep("chain", vary={"features": [gap, wicks]}, **options)


def test_a_sweep_names_only_the_variant_that_holds_and_shares_its_cache(swept):
    assert (swept.summary.verdict, swept.table()["own_found"].to_list()) == ("signal", [False, True])
    assert swept.summary.reason.endswith("the finding own holds in 02-features-wicks.")
    first, second = (run.summary for run in swept.runs.values())
    assert first.variants.count == second.variants.count == 2
    assert second.provenance.steps["chain.tune_xgboost"] == {"run": 1, "cached": 1}
    assert 'href="./runs/01-features-gap/report.html"' in swept.report.read_text()
    page = swept.runs["01-features-gap"].report.read_text()
    assert "judged 2 variants" in page
    assert "<b>gap" not in page


def test_a_rerun_is_no_new_variant_and_compare_gives_the_sweeps_verdict(swept, options, tmp_path, capsys):
    again = tapelab.run("chain", **options | {"features": wicks, "out": tmp_path / "again"})
    assert (again.summary.variants.count, again.summary.provenance.steps_run) == (2, 0)
    assert main(["compare", *(run.folder for run in swept.summary.runs), "--out", str(tmp_path / "both")]) == 0
    assert swept.summary.reason in capsys.readouterr().out
    assert list(json.loads((tmp_path / "both/summary.json").read_text())["runs"][0]["differs"]) == ["features"]


def test_a_signal_that_many_tries_explain_is_neither_promoted_nor_passed_by_a_comparison(swept, tmp_path):
    run, models = swept.runs["02-features-wicks"], Models(Store(str(tmp_path / "store")), "chain", "unnamed")
    models.store.open()
    model = models.add(run.folder)
    model.summary.variants = Variants.of(run.summary.findings, 10**9)
    assert "1,000,000,000 variants" in models.offer(model)
    (tmp_path / "lucky").mkdir()
    (tmp_path / "lucky/summary.json").write_text(model.summary.model_dump_json())
    compared = tapelab.compare([tmp_path / "lucky"], tmp_path / "page").summary
    assert (compared.verdict, "may be luck" in compared.reason) == ("no-signal", True)
    assert models.offer(models.add(run.folder)) is None


def test_a_grid_has_every_combination_and_takes_lists_defaults_and_markets():
    options = {"ticks": "data/{market}/", "instrument": "{market}", "out": "out"}
    runs = plan("extrema", STUDIES["extrema"].params, options, ["fee=1,", "depths=[3,5],6"], ["ES,NQ"]).runs
    assert len(runs) == 8
    assert list(runs)[:2] == ["01-ES-fee-1-depths-3-5", "02-ES-fee-1-depths-6"]
    last = runs["08-NQ-fee-default-depths-6"]
    assert (last.ticks, last.instrument, last.market, last.fee, last.depths) == (["data/NQ/"], "NQ", "NQ", None, (6,))
    own = plan("chain", Params, {"out": "out"}, markets={"ETH": {"prices": "e.csv"}, "BTC": {"prices": "b.csv"}}).runs
    assert [(run.market, run.prices) for run in own.values()] == [("ETH", ["e.csv"]), ("BTC", ["b.csv"])]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "say what to sweep"),
        (["--vary", "bands=1,2"], "'bands' is not a parameter"),
        (["--vary", "band"], "such as seed=1,2,3"),
        (["--vary", "band=0.01,-1"], "the run 02-band--1: --band"),
        (["--vary", "seed=1", "--vary", "seed=2"], "varied twice"),
        (["--markets", "ETH", "BTC"], "two markets would get the same input"),
        (["--vary", f"seed={','.join(map(str, range(1001)))}"], "the limit is 1,000"),
    ],
)
def test_a_sweep_that_cannot_run_is_refused_at_once(words, message, tmp_path, capsys):
    assert main(["sweep", "chain", "--prices", "prices.csv", "--out", str(tmp_path / "out"), *words]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_missing_function_stops_a_sweep_before_its_first_run(options, tmp_path):
    with pytest.raises(InputError, match=r"the run 02-features-mine: .*no such file"):
        tapelab.sweep("chain", vary=["features=,absent.py:mine"], **options | {"out": tmp_path / "out"})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("named", [{"features": "{}"}, {"classifier": "{}"}, {"vary": ["features=,{}"]}])
def test_a_deployed_sweep_runs_no_file(named, options, tmp_path, monkeypatch):
    monkeypatch.setattr(study_flow, "in_flow_run", lambda: True)
    monkeypatch.setenv("PREFECT__RUNTIME__DEPLOYMENT__ID", "some-deployment")
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    filled = json.loads(json.dumps({"vary": ["seed=1,2"]} | named).replace("{}", f"{tmp_path}/mine.py:idea"))
    deployment = sweep_deployment(STUDIES["chain"])
    form = deployment.form(prices=options["prices"], store=options["store"], **filled)
    with pytest.raises(InputError, match="a deployment runs no file's code"):
        deployment.work(form, Trigger("a", datetime.now(UTC), scheduled=False))
    assert not (tmp_path / "ran").exists()
