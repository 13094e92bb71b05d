"""Reading for a notebook."""

from datetime import date

from tapelab.readers.frames import read
from tests.readers.files import WRDS_TRADES, wrds_trades, write


def test_trades_come_as_one_frame_with_their_names_and_the_files_prices(tmp_path, caplog):
    lines = wrds_trades(200)
    write(tmp_path / "t.csv", WRDS_TRADES, *lines)
    trades = read("trades", tmp_path, symbols=["AA", "BB"], start="2024-01-03")
    cells = [line.split(",") for line in lines]
    expected = [(c[3], date(2024, 1, 3), float(c[7])) for c in cells if c[3] != "CC" and c[0] == "20240103"]
    assert trades.select("symbol", "day", "price").rows() == sorted(expected, key=lambda row: row[0])
    assert "of 400 rows left out: other symbol" in caplog.text


def test_a_daily_series_is_cut_to_the_dates_and_addresses_stay_text(tmp_path):
    prices = write(tmp_path / "p.csv", "date,close", "2024-01-01,5", "2024-01-02,6")
    assert read("prices", prices, end=date(2024, 1, 1))["close"].to_list() == [5]
    transfers = read("transactions", write(tmp_path / "t.csv", "from,to,time", "0xA,0xb,1704067200"))
    assert transfers.drop("identity").rows() == [(date(2024, 1, 1), "0xa", "0xb")]
