import re

from tapelab.cli.main import main
from tests.readers.files import WRDS_TRADES, wrds_trades, write


def inspect(capsys, *arguments):
    status = main(["inspect", *map(str, arguments)])
    printed = capsys.readouterr()
    return status, re.sub(" +", " ", printed.out), printed.err


def test_it_gives_the_layout_rows_symbols_and_dates(tmp_path, capsys):
    rows = wrds_trades(50)
    write(tmp_path / "a.csv", WRDS_TRADES, *rows, "Total,,,,,,9000,,,")
    write(tmp_path / "b.csv", WRDS_TRADES, *rows[:7], "20240102,36000,N,\x1b[2J,,@,1,1.5,00,1")
    status, out, _ = inspect(capsys, tmp_path)
    assert status == 0
    for line in ("layout WRDS trades", "rows read 101", "rows kept 100", "left out 1 unreadable", "symbols AA, BB, CC"):
        assert line in out
    assert "dates 2024-01-02 to 2024-01-03" in out
    assert "left out 7 repeated sequence number" in out
    assert "\x1b" not in out


def test_a_bad_file_does_not_hide_the_others_and_its_advice_works(tmp_path, capsys):
    write(tmp_path / "good.csv", "Date,Time,Price,Volume", "2024-01-02,10:00:00,4800.25,1")
    odd = write(tmp_path / "odd.csv", "Tag,Kurs", "2024-01-02,5")
    status, out, error = inspect(capsys, tmp_path)
    assert status == 2
    assert "A run needs --timezone" in out
    assert re.search(r"odd\.csv: .*--columns\.", error)
    status, out, _ = inspect(capsys, odd, "--columns.date", "Tag", "--columns.close", "Kurs")
    assert (status, "holds prices" in out) == (0, True)
