"""The table of influence joins one to one to the trades as `tapelab.read` gives them."""

import polars as pl

import tapelab

SMALL = {"trials": 2, "max_epochs": 1, "training_seeds": 2, "families": ["sequence"], "window_sizes": [289]}
KEY = ["symbol", "time", "trade_id"]


def joined(influence, trades):
    both = influence.join(trades, KEY, suffix="_read", validate="1:1")
    for name in ("price", "size", "venue"):
        assert both[name].to_list() == both[f"{name}_read"].to_list()
    assert both["sweep"].equals(both["conditions"].str.contains("F"))
    return both


def test_every_scored_trade_finds_its_row_among_files_that_share_its_stock_day(tmp_path):
    simulated = tapelab.simulate("bellwether", tmp_path / "simulated", symbols=2, days=3, windows=14)
    # Whole minutes and no sequence numbers make many trades alike, and the first ten minutes move before the open.
    early = pl.when(pl.col("time").dt.time() < pl.time(9, 40)).then(pl.duration(hours=1)).otherwise(pl.duration())
    time = (pl.col("time") - early).dt.to_string("%Y-%m-%d %H:%M:00")
    rows = tapelab.read("trades", simulated["trades"]).select("symbol", time, "venue", "price", "size", "conditions")
    (tmp_path / "trades").mkdir()
    for (venue,), part in rows.group_by("venue"):
        part.write_csv(tmp_path / "trades" / f"{venue}.csv")
    options = {"trades": [str(tmp_path / "trades")], "min_trades": 1, "timezone": "America/New_York"}
    influence = tapelab.run("bellwether", out=tmp_path / "run", **options, **SMALL).table("influence")
    assert influence.select("symbol", "time", "venue", "price", "size").is_duplicated().any()

    def read(**narrowed):
        return tapelab.read("trades", options["trades"], timezone=options["timezone"], **narrowed)

    assert joined(influence, read()).height == influence.height
    day = influence["time"].max().date()
    narrowed = influence.filter(pl.col("time").dt.date() == day, symbol="SIMB")
    assert joined(influence, read(symbols=["SIMB"], start=day)).height == narrowed.height > 0


def test_bac_keeps_its_rows(real_data, tmp_path):
    files = {f"{kind}s": [str(real_data / f"equities/lean/bac/*_{kind}.zip")] for kind in ("trade", "quote")}
    run = tapelab.run("bellwether", out=tmp_path / "run", test_from="2013-10-10", **files, **SMALL)
    influence = run.table("influence")
    both = joined(influence, tapelab.read("trades", files["trades"]))
    assert both.height == influence.height == 351_713
    assert ((both["price"] - both["midpoint"]) * both["side"]).min() >= -1e-9
