"""The study and its daily forecast, from files to run folders."""

from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest
import xgboost
from polars.testing import assert_frame_equal

from tapelab.chain.card import ChainCard
from tapelab.chain.forecaster import Forecaster
from tapelab.chain.model import Model
from tapelab.chain.params import Params, Score, Simulation
from tapelab.chain.simulate import FIRST_DAY, simulate
from tapelab.errors import InputError
from tapelab.flows.chain import score, study
from tapelab.notebook import read_record
from tapelab.results import Summary, scan_table

DAYS = 200
TABLES = ("network_daily", "indicators", "slices", "predictions", "scores", "importance")


def day(number):
    return FIRST_DAY + timedelta(number)


def table(folder, name):
    return scan_table(folder, name).collect()


def ran(summary):
    return {name: counts["run"] for name, counts in summary.provenance.steps.items() if counts["run"]}


class Trained(NamedTuple):
    frames: dict[str, pl.DataFrame]
    store: str
    out: Path
    summary: Summary

    def files(self, folder, through=DAYS, **changes):
        """The input as it was on a day, some of it changed or, with None, withheld."""
        folder.mkdir(exist_ok=True)
        given = {}
        for name, frame in self.frames.items():
            if (change := changes.get(name, lambda rows: rows)) is not None:
                given[name] = folder / f"{name}.csv"
                change(frame.filter(pl.col("date") <= day(through))).write_csv(given[name])
        return given

    def study(self, folder, through, **changes):
        options = {"test_from": day(160), "seeds": 2, "store": self.store}
        return study.fn(Params(**self.files(folder, through, **changes), **options, out=folder / "run"))

    def score(self, folder, through, options=None, **changes):
        given = self.files(folder, through, **changes) | {"store": self.store} | (options or {})
        return score.fn(Score(**given, model=self.out, out=folder / "scored"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run on the input as it was on day 190."""
    folder = tmp_path_factory.mktemp("chain")
    paths = simulate(Simulation(days=DAYS, transactions_per_day=200), folder / "simulated")
    transactions = pl.read_csv(paths["transactions"][0], schema_overrides={"value": pl.String})
    frames = {name: pl.read_csv(paths[name], try_parse_dates=True) for name in ("prices", "social")}
    frames["transactions"] = transactions.with_columns(date=pl.from_epoch("block_timestamp").dt.date())
    blank = Trained(frames, str(folder / "store"), folder / "run", None)
    return blank._replace(summary=blank.study(folder, 190))


def test_a_run_leaves_its_tables_and_a_model_that_xgboost_reads(trained):
    given = trained.frames["transactions"].filter(pl.col("date") <= day(190))
    counts = trained.summary.counts
    assert (counts["transactions"], counts["days_train"], counts["days_test"]) == (len(given), 160, 30)
    assert trained.summary.verdict == "too-little-data"
    assert all(len(table(trained.out, name)) for name in TABLES)
    assert table(trained.out, "network_daily")["date"][-1] == day(189)
    assert len(table(trained.out, "placebos")) == 19
    hits = table(trained.out, "predictions").select(pl.col("full_prediction") == pl.col("outcome"))
    assert trained.summary.metrics["full_accuracy"] == pytest.approx(hits.mean().item())
    card = ChainCard.from_bytes((trained.out / "model/card.json").read_bytes())
    assert xgboost.Booster(model_file=trained.out / "model/full-1.ubj").feature_names == card.choice.features


def test_the_loaded_model_repeats_the_runs_forecasts(trained):
    model = Model.load({path.name: path.read_bytes() for path in (trained.out / "model").iterdir()})
    tested = table(trained.out, "predictions")
    days = table(trained.out, "indicators").join(tested, on="date", how="semi", maintain_order="left")
    assert sorted(model.boosters) == [0, 1]
    assert model.card.linear is not None
    by_xgboost = Forecaster(model.boosters).by_seed(days).mean(axis=0)
    assert by_xgboost[:, 2].tolist() == table(trained.out, "xgboost")["full_p_up"].to_list()
    assert model.predict(days)["date", "p_up"].rows() == tested["date", "full_p_up"].rows()


def test_a_second_run_executes_no_step(trained):
    assert trained.study(trained.out.parent, 190).provenance.steps_run == 0


def test_an_added_day_recomputes_only_itself_and_changes_nothing_earlier(trained, tmp_path):
    steps = ran(trained.study(tmp_path, 191))
    training = {"chain.tune_xgboost", "chain.fit_xgboost", "chain.choose_learner"}
    assert steps["chain.describe_day"] == 1
    assert steps["chain.index_block"] == steps["chain.look_back"] == 2  # the last block of addresses, and of pairs
    assert not training & set(steps)
    assert training <= set(trained.summary.provenance.steps)
    for name in ("network_daily", "indicators", "predictions", "walk_forward"):
        assert_frame_equal(table(tmp_path / "run", name)[:-1], table(trained.out, name), check_exact=True)


def test_a_late_day_is_null_until_it_comes_and_then_repairs_what_follows(trained, tmp_path):
    def run(**changes):
        given = trained.files(tmp_path, 190, **changes)
        summary = study.fn(Params(**given, test_from=day(1), store=str(tmp_path / "store"), out=tmp_path / "run"))
        return ran(summary), table(tmp_path / "run", "network_daily")

    whole = table(trained.out, "network_daily")
    _, early = run(transactions=lambda rows: rows.filter(pl.col("date") != day(100)))
    assert early[100].drop("date").row(0) == (None,) * (early.width - 1)
    assert (early["addresses_seen"][101:] < whole["addresses_seen"][101:]).all()
    steps, repaired = run()
    assert steps["chain.describe_day"] == 1
    assert_frame_equal(repaired, whole, check_exact=True)


def test_days_before_the_start_count_as_seen_and_the_end_makes_its_day_whole(trained, tmp_path):
    given = trained.files(tmp_path, 25) | {"start": day(5), "end": day(25), "similarity": "weighted"}
    summary = study.fn(Params(**given, out=tmp_path / "run"))
    assert_frame_equal(table(tmp_path / "run", "network_daily"), table(trained.out, "network_daily")[5:26])
    assert table(tmp_path / "run", "slices")["start"][0] == day(5)
    assert summary.model is None


@pytest.mark.parametrize("end", [None, FIRST_DAY])
def test_one_row_of_each_input_gives_a_report(trained, tmp_path, end):
    given = trained.files(tmp_path, 0, transactions=lambda rows: rows[:1])
    summary = study.fn(Params(**given, end=end, out=tmp_path / "run"))
    assert (summary.verdict, summary.counts["transactions"], summary.counts["days_test"]) == ("too-little-data", 1, 0)
    assert summary.metrics["base_accuracy"] is None
    assert "Too little data" in (tmp_path / "run/report.html").read_text()


def test_score_repeats_the_studys_forecast_and_a_correction_supersedes_it(trained, tmp_path):
    store = {"store": str(tmp_path / "store")}
    trained.score(tmp_path, 180, store)
    first = table(tmp_path / "scored", "record")
    in_study = table(trained.out, "predictions").filter(date=day(179))
    assert table(tmp_path / "scored", "forecasts").select("date", "p_up").rows() == in_study["date", "full_p_up"].rows()
    assert first.select(pl.col("as_of").dt.date(), "outcome").rows() == [(day(180), None)]

    assert ran(trained.score(tmp_path, 181, store))["chain.describe_day"] == 1
    second = table(tmp_path / "scored", "record")
    assert second["outcome"].to_list() == [in_study["outcome"].item(), None]
    assert_frame_equal(second[:1].drop("outcome"), first.drop("outcome"))

    def corrected(rows):
        return rows.filter((pl.col("date") < day(179)) | (pl.col("block_timestamp") % 2 == 0))

    trained.score(tmp_path, 181, store | {"start": day(179)}, transactions=corrected)
    assert table(tmp_path / "scored", "forecasts")["p_up"][0] != in_study["full_p_up"].item()
    rows = read_record("chain", every_row=True, **store)
    assert rows["status"].to_list() == ["superseded", "current"] * 2
    assert_frame_equal(rows[::2].drop("status"), second.drop("status"))
    assert rows["baseline_base_model"][0] == pytest.approx(
        in_study.select(pl.col("base_p_up") / pl.sum_horizontal("base_p_up", "base_p_down")).item()
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transactions": None}, "--transactions"),
        ({"transactions": lambda rows: rows.filter(pl.col("date") <= day(192))}, f"last known on {day(191)}"),
        ({"prices": lambda rows: rows[:-3]}, f"no closed candle for {day(194)}"),
        ({"prices": lambda rows: rows[50:]}, f"start on {FIRST_DAY}"),
        ({"prices": lambda rows: pl.concat([rows[:170], rows[-3:]])}, "averages are stale"),
    ],
)
def test_score_refuses_missing_or_stale_input_and_records_nothing(trained, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        trained.score(tmp_path, 195, **changes)
    assert not (tmp_path / "scored").exists()
    assert not Path(trained.store, "state").exists()


def test_dgd_gives_the_known_values(real_data, tmp_path):
    dgd = real_data / "chain/dgd"
    given = {"transactions": dgd / "transfers.txt.gz", "prices": dgd / "prices-*.csv"}
    summary = study.fn(Params(**given, seeds=1, out=tmp_path))
    assert summary.counts["transactions"] == 66_448
    assert summary.counts["days_train"] + summary.counts["days_test"] == 603
    assert summary.verdict == "no-signal"
    assert {name: one.found for name, one in summary.findings.items()} == {"direction": False, "volatility": False}
    known = {
        date(2017, 6, 20): (37, 31, 1.675676, -0.311919, 0, 0.02571363, 17),
        date(2018, 2, 2): (771, 826, 2.142672, -0.324166, 0.01972265, 0.00497552, 612),
    }
    names = ("nodes", "links", "degree_mean", "assortativity", "clustering", "pagerank_std", "lcc_nodes")
    for one, values in known.items():
        assert table(tmp_path, "network_daily").filter(date=one).select(names).row(0) == pytest.approx(values, 1e-6)
    expected = pl.read_csv(dgd / "expected-slices.csv")
    assert table(tmp_path, "slices").select(expected.columns).rows() == expected.rows()
    assert "no social indicator" in (tmp_path / "report.html").read_text()


def test_eth_gives_the_papers_days_and_its_base_accuracy(real_data, tmp_path):
    eth = real_data / "chain/eth"
    given = {"prices": eth / "prices-binance.csv", "social": eth / "social-bitinfocharts.csv"}
    dates = {"start": date(2018, 1, 1), "test_from": date(2020, 6, 16), "end": date(2021, 2, 28)}
    summary = study.fn(Params(**given, **dates, out=tmp_path / "run"))
    assert (summary.counts["days_train"], summary.counts["days_test"]) == (897, 258)
    outcomes = table(tmp_path / "run", "indicators")["date", "outcome"]
    for span, counts in ((outcomes[:897], (331, 345, 221)), (outcomes[897:], (119, 82, 57))):
        assert tuple((span["outcome"] == trend).sum() for trend in ("up", "down", "flat")) == counts
    crash = outcomes.filter(pl.col("date").is_between(date(2020, 3, 11), date(2020, 3, 12)))
    assert crash["outcome"].to_list() == ["down", "up"]
    assert 0.36 <= summary.metrics["base_table_1_accuracy"] <= 0.40
    assert summary.metrics["always_up_accuracy"] == pytest.approx(119 / 258)
    assert summary.metrics["training_majority_accuracy"] == pytest.approx(82 / 258)
    assert (summary.verdict, summary.metrics["full_accuracy"]) == ("too-little-data", None)
    assert "46.1%" in (tmp_path / "run/report.html").read_text()
    scored = score.fn(Score(**given, model=tmp_path / "run", end=dates["end"], out=tmp_path / "scored"))
    assert scored.metrics["p_up"] == table(tmp_path / "run", "predictions")["base_p_up"][-1]
