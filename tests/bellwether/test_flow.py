import shutil
from datetime import date
from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pydantic import ValidationError

from tapelab.bellwether.attributes import VENUES
from tapelab.bellwether.params import Params, Score, Simulation
from tapelab.bellwether.report.front import _influence_lines
from tapelab.bellwether.simulate import simulate
from tapelab.bellwether.traits import SIZES
from tapelab.errors import InputError
from tapelab.flows.bellwether import score, study

SMALL = {"trials": 2, "max_epochs": 1, "training_seeds": 2, "families": ["sequence"], "window_sizes": [289]}
TABLES = ["influence", "accuracy", "trials", "influence_summary", "correlations", "coefficients", "markouts"]
YEARS = [str(year) for year in range(2017, 2022)]


def table(folder, name):
    return pl.read_parquet(folder / "tables" / f"{name}.parquet")


def steps_run(summary):
    return {name.split(".")[1]: counts["run"] for name, counts in summary.provenance.steps.items() if counts["run"]}


@pytest.fixture(scope="module")
def five_years(tmp_path_factory):
    folder = tmp_path_factory.mktemp("five_years")
    inputs = simulate(Simulation(symbols=1, years=5, days=3, windows=14), folder / "input")
    params = Params(out=folder / "run", store=str(folder / "store"), **inputs, **SMALL | {"window_sizes": [289, 1936]})
    return params, study.fn(params)


def test_five_years_fill_every_table_by_year(five_years):
    params, summary = five_years
    assert summary.counts | {"stock_days": 15, "trades": 15 * 15 * 289, "windows": 15 * 14} == summary.counts
    assert (summary.verdict, summary.counts["test_windows"]) == ("too-little-data", 14)
    accuracy = table(params.out, "accuracy").filter(symbol="all", predictor="network")
    for split in ("validation", "test"):
        assert accuracy.filter(split=split)["year"].to_list() == ["all", *YEARS]
    assert table(params.out, "influence_summary").filter(group="year")["attribute"].to_list() == YEARS
    assert set(YEARS) < set(table(params.out, "correlations")["attribute"])
    full = table(params.out, "coefficients").filter(model="full", sample="all").drop_nulls("coefficient")
    assert [full.filter(group=group).height for group in ("year", "size × year", "gap × year")] == [4, 16, 4]
    assert table(params.out, "window_sizes")["window_size"].to_list() == [289, 1936]
    page = (params.out / "report.html").read_text()
    for shown in [*(f"Table {n}" for n in (1, 2, 3, 5, 7, 8, 9, 10, 11, 12)), *(f"Figure {n}" for n in range(1, 9))]:
        assert f"{shown})" in page or f"{shown}." in page


def test_influence_has_every_held_out_trade_as_it_was_written(five_years):
    params, _ = five_years
    influence = table(params.out, "influence")
    assert influence.height == 10 * 14 * 289
    truth = pl.read_parquet(params.out.parent / "input/truth")
    informed = influence.join(truth, ["symbol", "time"], validate="1:1")
    assert informed.height == influence.height
    assert set(informed.filter("informed")["venue"]) == {"K"}


def test_regression_tables_are_exported(five_years):
    params, _ = five_years
    exported = pl.read_csv(params.out / "regressions/full.csv")
    assert (
        exported["coefficient"].to_list()
        == table(params.out, "coefficients").filter(model="full")["coefficient"].to_list()
    )
    assert "Over 10,000 × 2021 &" in (params.out / "regressions/full.tex").read_text()


def test_a_second_run_does_nothing(five_years):
    params, first = five_years
    again = study.fn(params)
    assert (again.provenance.steps_run, again.metrics) == (0, first.metrics)


def test_scoring_repeats_the_studys_scores_and_records_only_unseen_days(five_years, tmp_path):
    params, _ = five_years
    inputs = params.model_dump(include={"trades", "quotes", "master"})
    summary = score.fn(Score(model=params.out, out=tmp_path / "scored", start=date(2021, 1, 1), **inputs))
    assert summary.counts | {"stock_days": 3, "windows": 3 * 15, "test_windows": 14} == summary.counts
    studied = table(params.out, "influence").filter(pl.col("time").dt.year() == 2021)
    assert_frame_equal(table(tmp_path / "scored", "influence").join(studied, "time", "semi").sort("time"), studied)
    record = table(tmp_path / "scored", "record")
    assert (record.height, record["outcome"].null_count()) == (15, 1)
    over_time = table(tmp_path / "scored", "influence_over_time")
    assert over_time.group_by("group").agg(pl.sum("trades"))["trades"].to_list() == 2 * [45 * 289]


def test_scoring_needs_the_models_quotes_and_reports_on_input_with_no_window(five_years, tmp_path):
    params, _ = five_years
    with pytest.raises(InputError, match="give --quotes"):
        score.fn(Score(model=params.out, out=tmp_path / "scored", trades=params.trades))
    inputs = params.model_dump(include={"trades", "quotes"}) | {"start": date(2021, 1, 1), "min_trades": 10**6}
    summary = score.fn(Score(model=params.out, out=tmp_path / "scored", **inputs))
    assert (summary.counts["windows"], summary.metrics["accuracy"]) == (0, None)


def test_one_added_day_recomputes_only_that_day(tmp_path):
    inputs = simulate(Simulation(symbols=1, days=3, windows=14), tmp_path / "input")
    params = Params(out=tmp_path / "run", test_from=date(2017, 1, 5), **inputs, **SMALL)
    first = study.fn(params)
    simulate(Simulation(symbols=1, days=4, windows=14), tmp_path / "input")
    second = study.fn(params)
    ran = steps_run(second)
    assert (second.counts["test_windows"], second.model) == (28, first.model)
    assert not {"search", "train", "untrain", "write_card", "network_section"} & set(ran)
    per_day = {
        "read_file": 1,
        "sample_file": 1,
        "label_windows": 1,
        "score_trades": 1,
        "score_for_controls": 1,
        "sum_markouts": 1,
    }
    assert {name: ran[name] for name in per_day} == per_day


def test_the_paper_preset_searches_every_size_and_keeps_the_best(tmp_path):
    inputs = simulate(Simulation(symbols=1, days=1, windows=14), tmp_path / "input")
    options = SMALL | {"window_sizes": [289, 16, 4096], "influence_split": "train"}
    summary = study.fn(Params(out=tmp_path / "run", preset="paper", trades=inputs["trades"], **options))
    sizes = table(tmp_path / "run", "window_sizes")
    assert steps_run(summary)["search"] == sizes.height == 2
    assert sizes.filter("chosen").select("window_size", "validation_accuracy").row(0) == (
        summary.counts["window_size"],
        sizes["validation_accuracy"].max(),
    )
    assert "saw trades alone" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("min_trades", [1, 4000])
def test_one_row_is_too_little_data(tmp_path, min_trades):
    (tmp_path / "one.csv").write_text("DATE,TIME_M,SYM_ROOT,EX,SIZE,PRICE\n20180102,10:00:00,<b>,N,100,10.5\n")
    summary = study.fn(Params(out=tmp_path / "run", trades=tmp_path / "one.csv", min_trades=min_trades))
    assert (summary.verdict, summary.counts["trades"], summary.counts["windows"]) == (
        "too-little-data",
        min_trades == 1,
        0,
    )
    assert [finding.found for finding in summary.findings.values()] == 5 * [None]
    assert all(table(tmp_path / "run", name).is_empty() for name in TABLES)
    assert "<B>" not in (tmp_path / "run/report.html").read_text()


def test_a_stock_day_without_quotes_is_left_out_and_listed(tmp_path):
    inputs = simulate(Simulation(symbols=1, days=2, windows=14), tmp_path / "input")
    shutil.move(next((tmp_path / "input/quotes").glob("*0104.gz")), tmp_path)
    summary = study.fn(Params(out=tmp_path / "run", test_from=date(2017, 1, 1), **inputs))
    assert (summary.verdict, summary.counts["stock_days"]) == ("too-little-data", 1)
    assert "SIMA/2017-01-04" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window_sizes": [1389]}, "not a square"),
        ({"label": "midpoint"}, "needs quotes"),
        ({"master": "m", "etfs": ["SPY"]}, "either master or etfs"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        Params(out="run", trades="trades.csv", **options)


@pytest.mark.parametrize(
    ("trades", "quotes", "counts", "accuracies"),
    [
        (
            "lean/bac/*_trade.zip",
            "lean/bac/*_quote.zip",
            (5, 564_232, 1_946, 862),
            {"bounce": 0.712, "logistic": 0.776},
        ),
        ("lean/ibm/*_trade.zip", "lean/ibm/*_quote.zip", (5, 125_769, 429, 215), {}),
        ("lean/spy/*_trade.zip", None, (5, 1_829_298, 6_322, 3_162), {}),
        ("wrds-2018/trades.csv.gz", "wrds-2018/quotes.csv.gz", (2, 76_808, 263, 120), {}),
    ],
    ids=["bac", "ibm", "spy", "wrds"],
)
def test_real_samples_give_their_known_values(real_data, tmp_path, trades, quotes, counts, accuracies):
    folder = real_data / "equities"
    inputs = {"trades": folder / trades, "quotes": [folder / quotes] if quotes else []}
    # Every day of the two other samples is a test day, so that only their counts take time.
    untrained = {"test_from": date(2013, 1, 1)} if "ibm" in trades or "spy" in trades else {}
    summary = study.fn(Params(out=tmp_path / "run", **inputs, **SMALL, **untrained))
    assert tuple(summary.counts[name] for name in ("stock_days", "trades", "windows", "windows_up")) == counts
    assert {name: round(summary.metrics[f"{name}_accuracy"], 3) for name in accuracies} == accuracies
    assert summary.verdict != "signal"
    assert (summary.findings["venue"].found is None) == ("bac" not in trades)


def test_trades_that_never_vary_give_a_report(tmp_path):
    rows = (f"20180102,{36_000 + second},A$^$B,P,100,10\n" for second in range(16 * 60))
    (tmp_path / "flat.csv").write_text("DATE,TIME_M,SYM_ROOT,EX,SIZE,PRICE\n" + "".join(rows))
    options = SMALL | {"window_sizes": [16], "min_trades": 1, "etfs": ["A$^$B"]}
    summary = study.fn(Params(out=tmp_path / "run", trades=tmp_path / "flat.csv", **options))
    assert (summary.verdict, summary.counts["windows_up"]) == ("too-little-data", 0)
    assert summary.metrics["majority_accuracy"] == 1
    kept = table(tmp_path / "run", "coefficients").filter(model="full", sample="all").drop_nulls("coefficient")
    assert set(kept["term"]) <= {"Constant", "Time of day", "Predicted up"}
    score.fn(Score(model=tmp_path / "run", out=tmp_path / "scored", trades=tmp_path / "flat.csv", min_trades=1))
    assert table(tmp_path / "scored", "influence")["etf"].all()


def test_the_top_of_the_report_names_no_venue_or_size_without_its_finding(five_years):
    params, summary = five_years
    assert [summary.findings[trait].found for trait in ("venue", "size")] == [None, None]
    assert summary.metrics["influence_passed"] is None
    top = (params.out / "report.html").read_text().partition("<nav>")[0]
    assert "Median influence" in top
    assert not [name for name in (*VENUES.values(), *SIZES) if name in top.partition("<body>")[2]]


def test_a_planted_venue_is_found_named_and_set_beside_the_papers(tmp_path):
    inputs = simulate(Simulation(symbols=3, days=10, windows=60), tmp_path / "input")
    options = SMALL | {"families": ["flow"], "max_epochs": 3}
    summary = study.fn(Params(out=tmp_path / "run", **inputs, **options))
    winners = {name: finding.winner for name, finding in summary.findings.items() if finding.found}
    assert winners == {"forecast": None, "venue": "Cboe EDGX"}
    assert (summary.metrics["influence_passed"], summary.verdict) == (1, "signal")
    assert summary.metrics["log_loss"] < summary.metrics["trees_log_loss"] < summary.metrics["bounce_log_loss"]
    assert summary.metrics["call_gain_cents"] == pytest.approx(summary.metrics["call_net_cents"] + 1)
    top = (tmp_path / "run/report.html").read_text().partition("<nav>")[0]
    assert "Price impact of “Cboe EDGX”" in top
    assert "Coefficient of “FINRA (D)”" in top
    assert "Over 10,000" not in top


def test_the_papers_venue_coefficient_is_not_shown_when_nyse_is_not_the_reference():
    terms = {"model": "full", "sample": "all", "group": "venue", "term": ["FINRA (D)", "NYSE Arca (P)"]}
    summary, verdict = pl.DataFrame({"mean": 2.0, "median": 1.0}), Mock(findings={"venue": Mock(found=True)})
    for dropped, lines in {"empty": 2, "collinear": 1}.items():
        coefficients = pl.DataFrame(terms | {"coefficient": [1.0, None], "dropped": [None, dropped]})
        assert len(_influence_lines(summary, coefficients, verdict)) == lines
