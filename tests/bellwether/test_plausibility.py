"""Trades, quotes and a master file that do not belong together stop the run before anything is trained."""

import polars as pl
import pytest

from tapelab.bellwether.params import Params, Simulation
from tapelab.bellwether.plausibility import check_sample
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.simulate import simulate_in_memory
from tapelab.bellwether.stock_days import choose_stock_days, count_sample
from tapelab.bellwether.worlds import WORLDS
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.errors import InputError
from tapelab.flows.bellwether.sample import draw_sample
from tests.readers.files import WRDS_QUOTES, WRDS_TRADES, write

FIVE_HOURS = pl.duration(hours=5, time_unit="ns")


def checked(world="bounce", trades=(), quotes=(), min_trades=1):
    ((name, day),) = simulate_in_memory(Simulation(world=world, symbols=1, years=1, days=1, windows=30))
    tallies = {name: sample_day(day.trades.with_columns(trades), day.quotes.with_columns(quotes), min_trades).tally}
    chosen = choose_stock_days({name: day.trades.height}, None, [])
    return check_sample(count_sample(chosen, tallies), tallies)


@pytest.mark.parametrize("world", WORLDS)
def test_every_simulated_world_passes(world):
    checks = checked(world)
    assert checks.height == 3
    assert (checks["rows"] < 0.1 * checks["of"]).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"trades": pl.col("time") + FIVE_HOURS}, r"outside market hours.*--timezone"),
        ({"trades": pl.col("correction") + 2}, r"--columns\.correction none"),
        ({"quotes": pl.col("time") + FIVE_HOURS}, "no NBBO before it"),
        ({"quotes": ~pl.col("firm")}, "no NBBO before it"),
        ({"quotes": pl.col("bid", "ask") * 2}, "far outside its NBBO"),
        ({"quotes": pl.col("bid", "ask") + 0.05 * (pl.col("venue") == "N")}, "crossed NBBO"),
    ],
)
def test_inputs_that_do_not_fit_each_other_are_refused_with_the_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        checked(**changes)


def test_a_least_count_that_leaves_out_most_trades_is_told(caplog):
    thin = checked(min_trades=10**6).row(-1, named=True)
    assert thin["rows"] > 0.9 * thin["of"]
    assert "1 of 1 stock-days; lower --min-trades" in thin["detail"]
    assert "--min-trades leaves out most" in caplog.text


def test_the_flow_takes_lots_and_kinds_from_the_master_and_refuses_trades_without_quotes(tmp_path):
    def draw(symbol):
        write(tmp_path / "q.csv", WRDS_QUOTES, f"20200102,10:00:00,N,{symbol},3000,2,3010,3,R,,1")
        files = {"trades": tmp_path / "t.csv", "quotes": tmp_path / "q.csv", "master": tmp_path / "m.csv"}
        params = Params(**files, out=tmp_path / "out").model_copy(update={"min_trades": 1})
        with Run("bellwether", params).going() as run:
            return load(draw_sample(run, params, []).tapes["XY.A/2020-01-02"])

    write(tmp_path / "t.csv", WRDS_TRADES, "20200102,10:00:01,N,XY.A,,@,1,3005,00,1")
    write(tmp_path / "m.csv", "symbol,security_type,round_lot", "XY A,A,10")
    assert draw("XY.A")["national_bid_size", "national_ask_size"].rows() == [(20, 30)]
    with pytest.raises(InputError, match=r"has no quotes, as in XY\.A/2020-01-02"):
        draw("KO")
