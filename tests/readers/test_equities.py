import zipfile
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tapelab.errors import InputError
from tests.readers.files import TAQ_TRADES, WRDS_QUOTES, WRDS_TRADES, read, table, utc, write

NEW_YORK = ZoneInfo("America/New_York")
TAQ_ROWS = ["093000000000001|T|NA|@F I|0.25|.0411|00|1", "155959999999999|T|TRUE|   Q|100|12|01|2"]


def test_daily_taq_has_its_date_in_the_name_and_tickers_that_look_like_values(tmp_path):
    path = write(tmp_path / "EQY_US_ALL_TRADE_20240701", TAQ_TRADES, *TAQ_ROWS, "END|20240701|2|||||")
    parts, outcomes = read("trades", path)
    assert list(parts) == ["NA/2024-07-01", "TRUE/2024-07-01"]
    assert outcomes == {"kept": 2}
    first = parts["NA/2024-07-01"]
    assert first.drop("time").row(0) == (1, "T", 0.0411, 0.25, "@FI", 0, False)
    assert first["time"].dt.epoch("ns")[0] == int(utc(2024, 7, 1, 13, 30).timestamp()) * 10**9 + 1
    assert parts["TRUE/2024-07-01"]["time"].dt.strftime("%T%.9f")[0] == "15:59:59.999999999"


@pytest.mark.parametrize("time", ["093000250", "093000250000", "093000250000000"])
def test_daily_taq_of_each_years_precision(tmp_path, time):
    path = write(tmp_path / "EQY_US_ALL_TRADE_20150701", TAQ_TRADES, f"{time}|N|A|@|1|1|00|1")
    assert table("trades", path)["time"][0] == datetime(2015, 7, 1, 9, 30, 0, 250_000, NEW_YORK)


def test_daily_taq_that_begins_just_after_midnight(tmp_path):
    times = [f"000005{n:09}" for n in range(100)] + ["093000000000000"] * 200
    path = write(tmp_path / "EQY_US_ALL_TRADE_20240701", TAQ_TRADES, *(f"{time}|N|A|@|1|1|00|" for time in times))
    assert table("trades", path)["time"].dt.strftime("%H%M%S%9f").to_list() == times


def test_daily_taq_is_checked_against_its_last_line(tmp_path, caplog):
    with pytest.raises(InputError, match=r"TRADE_20240701: its END line counts 3 rows, but it holds 2"):
        read("trades", write(tmp_path / "TRADE_20240701", TAQ_TRADES, *TAQ_ROWS, "END|20240701|3"))
    assert read("trades", write(tmp_path / "TRADE_20240701", TAQ_TRADES, *TAQ_ROWS))[1] == {"kept": 2}
    assert "no END line" in caplog.text


def test_daily_taq_renamed_without_its_date_is_refused(tmp_path):
    with pytest.raises(InputError, match="no date"):
        read("trades", write(tmp_path / "trades.psv", TAQ_TRADES, *TAQ_ROWS))


def test_the_master_is_windows_1252_and_test_symbols_are_common_stock(tmp_path):
    lines = ["Symbol|Security_Description|Security_Type|Test_Symbol_Flag", "END|Société Générale|A|N"]
    lines += ['SPY|S&P 5" fund|ETF|N', "ZTEST|Test|A|Y", "X W|Warrant|C|N", "END|20240701|4|"]
    (path := tmp_path / "EQY_US_ALL_REF_MASTER_20240701").write_bytes("\r\n".join(lines).encode("cp1252"))
    assert table("master", path).drop("round_lot").rows() == [
        ("END", "common", False),
        ("SPY", "etf", False),
        ("X W", "other", False),
        ("ZTEST", "common", True),
    ]


@pytest.mark.parametrize(
    ("day", "time"),
    [
        ("20240102", "9:30:00.500000000"),
        ("2024-01-02", "09:30:00.5"),
        ("02JAN2024", "34200.5"),
        ("2024/01/02", "9:30:00.50 AM"),
    ],
)
def test_wrds_dates_and_times(tmp_path, day, time):
    parts, _ = read("trades", write(tmp_path / "t.csv", WRDS_TRADES, f"{day},{time},T,BRK,B,@,1,400.1,00,1"))
    assert parts["BRK B/2024-01-02"]["time"][0] == datetime(2024, 1, 2, 9, 30, 0, 500_000, NEW_YORK)


def test_an_evening_trade_belongs_to_its_new_york_day(tmp_path):
    path = write(tmp_path / "t.csv", "time,symbol,exchange,price,size", "2024-01-03T00:30:00Z,aa,n,1.5,1")
    assert list(read("trades", path)[0]) == ["AA/2024-01-02"]


def test_quote_conditions_cancellations_and_lots(tmp_path):
    path = write(
        tmp_path / "q.csv",
        WRDS_QUOTES,
        "20251031,10:00:00,N,A,10.01,2,10.02,3,R,,1",
        "20251031,10:00:01,N,A,10.01,2,10.02,3,R,B,2",
        "20251031,10:00:02,N,A,0,0,,,L,A,3",
        "20251103,10:00:00,N,A,10.01,200,10.02,300,Y,,1",
    )
    assert read("quotes", path)[1] == {"kept": 3, "cancelled quote": 1}
    assert table("quotes", path).drop("time", "sequence", "venue").rows() == [
        (10.01, 200, 10.02, 300, True, False),
        (0, 0, 0, 0, False, False),
        (10.01, 200, 10.02, 300, True, False),
    ]


def test_quotes_with_no_venue_are_the_markets_best_unless_a_vendor_gives_venues(tmp_path):
    row = "2024-01-02 10:00Z,A,1,100,2,300"
    assert table("quotes", write(tmp_path / "q.csv", "time,symbol,bid,bid size,ask,ask size", row))["best_only"][0]
    with pytest.raises(InputError, match="venue"):
        read("quotes", write(tmp_path / "q.csv", "DT,SYM_ROOT,BID,BIDSIZ,ASK,ASKSIZ", row))


def test_lean_trades_take_their_symbol_from_the_member_or_the_folder(tmp_path):
    rows = ["34200000,139400,500,P,4000000,0", "34200000.5,139450,100,D,20002020,1", "57600000,1,1,N,1000000,0"]
    with zipfile.ZipFile(tmp_path / "20131007_trade.zip", "w") as archive:
        archive.writestr("20131007_brk.b_Trade_Tick.csv", "\n".join(rows))
    parts, _ = read("trades", [tmp_path / "20131007_trade.zip", write(tmp_path / "ibm/20131007_trade.csv", *rows)])
    assert list(parts) == ["BRK.B/2013-10-07", "IBM/2013-10-07"]
    trades = parts["IBM/2013-10-07"]
    assert trades.equals(parts["BRK.B/2013-10-07"])
    assert trades.select("price", "conditions", "suspicious").rows() == [
        (13.94, "Q", False),
        (13.945, "FT", True),
        (0.0001, "M", False),
    ]
    assert trades["time"][1] == datetime(2013, 10, 7, 9, 30, 0, 500, NEW_YORK)


def test_a_file_unpacked_beside_its_archive_counts_once(tmp_path):
    rows = ["34200000,139400,500,P,1,0", "34200000,139400,500,P,1,0", "34200001,139500,100,P,1,0"]
    path = write(tmp_path / "bac/20131007_bac_Trade_Tick.csv", *rows)
    with zipfile.ZipFile(tmp_path / "bac/20131007_trade.zip", "w") as archive:
        archive.write(path, path.name)
    assert read("trades", tmp_path)[1] == {"kept": 3, "repeated file": 3}


def test_lean_quotes_change_one_side_a_row(tmp_path):
    path = write(tmp_path / "bac/20131007_quote.csv", "34200000,0,0,140200,500,Q,1,0", "34200001,138400,700,0,0,P,8,0")
    assert table("quotes", path).drop("time", "sequence").rows() == [
        ("Q", None, None, 14.02, 500, True, True),
        ("P", 13.84, 700, None, None, False, True),
    ]


def test_a_sequence_number_counts_once_but_a_correction_may_reuse_it(tmp_path):
    trade = "20240102,10:00:00,N,A,,@,100,10,{},{}"
    rows = [trade.format("00", 2), trade.format("00", 1), trade.format("00", 2), trade.format("10", 2)]
    parts, outcomes = read("trades", write(tmp_path / "t.csv", WRDS_TRADES, *rows))
    assert parts["A/2024-01-02"].select("sequence", "correction").rows() == [(1, 0), (2, 0), (2, 10)]
    assert outcomes == {"kept": 3, "repeated sequence number": 1}


def test_a_symbol_cannot_name_a_path(tmp_path):
    rows = [f"20240102,10:00:00,N,{symbol},,@,1,1,00,1" for symbol in ("../../etc", "=1+1", "<b>x</b>")]
    parts, _ = read("trades", write(tmp_path / "t.csv", WRDS_TRADES, *rows))
    assert [name.split("/")[0] for name in parts] == ["..\u2215..\u2215ETC", "<B>X<\u2215B>", "=1+1"]
