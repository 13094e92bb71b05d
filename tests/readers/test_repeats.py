"""What is given twice counts once, and what only looks alike counts twice."""

import gzip
import random
import zipfile

import pytest

from tapelab.errors import InputError
from tests.readers.files import checks, read, table, write

START = 1_704_200_000
KINDS = {
    "transactions": ("from,to,time", lambda rng: f"{rng.randrange(3)},{rng.randrange(3)}"),
    "trades": ("symbol,venue,price,size,time", lambda rng: f"KO,{rng.choice('NP')},60.0{rng.randrange(2)},100"),
    "quotes": ("symbol,bid,bid_size,ask,ask_size,time", lambda rng: f"KO,60,{rng.randint(1, 3)}00,61,100"),
    "ticks": ("price,size,time", lambda rng: f"400{rng.randrange(2)},1"),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_exports_without_numbers_give_the_whole_however_they_overlap(tmp_path, kind, seed):
    rng, (header, values) = random.Random(seed), KINDS[kind]
    rows = [f"{values(rng)},{START + n // 4}" for n in range(200)]
    whole = table(kind, write(tmp_path / "whole.csv", header, *rows))
    cut = rng.randrange(60, 140)
    for overlap in (0, 40):
        start = cut if not overlap else cut // 4 * 4 - overlap
        files = [write(tmp_path / "a.csv", header, *rows[:cut]), write(tmp_path / "b.csv", header, *rows[start:])]
        assert table(kind, files).equals(whole)
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for file in files:
            archive.write(file, file.name)
    assert table(kind, tmp_path / "both.zip").equals(whole)


def test_an_export_that_was_appended_to_itself_counts_once(tmp_path):
    rows = [f"4000,{n % 2 + 1},{START + n // 2}" for n in range(12)]
    path = write(tmp_path / "a.csv", "price,size,time", *rows[:10], *rows[2:])
    assert read("ticks", path)[1] == {"kept": 12, "run of rows that the file gives again": 8}


def test_files_of_different_venues_interleave_but_unmatched_copies_are_refused(tmp_path):
    header = KINDS["trades"][0]
    for venue in "NP":
        write(tmp_path / f"{venue}.csv", header, *(f"KO,{venue},60,100,{START + n}" for n in range(9)))
    assert read("trades", tmp_path)[1] == {"kept": 18}
    write(tmp_path / "finer.csv", header, *(f"KO,N,60,100,{START + n}.25" for n in range(9)))
    with pytest.raises(InputError, match="would count twice"):
        read("trades", tmp_path)


def test_real_transfers_beside_their_unpacked_copy_count_once(real_data, tmp_path):
    packed = real_data / "chain/dgd/transfers.txt.gz"
    (tmp_path / "transfers.txt").write_bytes(gzip.decompress(packed.read_bytes()))
    assert read("transactions", [packed, tmp_path])[1] == {"kept": 66_448, "repeated file": 66_448}


def test_rows_that_share_a_number_but_differ_in_amount_or_id_all_count(tmp_path):
    rows = [f"0x9,{START},0xa,0xb,{amount}" for amount in ("4.5", "80", "80")]
    path = write(tmp_path / "a.csv", "Txhash,UnixTimestamp,From,To,Quantity", *rows)
    assert read("transactions", path)[1] == {"kept": 2, "repeated hash": 1}
    rows = [f"KO,D,60,100,{START},3,{trade}" for trade in ("a1", "a2", "a2")]
    write(path, f"{KINDS['trades'][0]},sequence,id", *rows)
    assert read("trades", path)[1] == {"kept": 2, "repeated sequence number": 1}


def test_an_optional_column_never_makes_a_row_unreadable(tmp_path):
    rows = [f"4000,1,{START},9f-{trade},{bid}" for trade, bid in (("a", 3999), ("b", "closed"), ("a", 3999))]
    path = write(tmp_path / "a.csv", "price,size,time,trade_id,bid", *rows)
    assert read("ticks", path)[1] == {"kept": 2, "repeated sequence number": 1}
    assert checks("ticks", path)["value that is not understood, taken as missing"].detail == "bid"


def test_a_token_is_chosen_by_its_address_and_all_of_them_are_called_so(real_data, caplog):
    weth = "0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2"
    assert table("transactions", real_data / "chain/ethereum-etl", symbols=[weth, "ETH-USD"]).height == 88
    assert not caplog.text
    read("transactions", real_data / "chain/ethereum-etl/*/*token_transfers.json")
    assert "all its 76 tokens" in caplog.text
