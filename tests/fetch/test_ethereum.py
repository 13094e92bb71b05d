import io
import json
import random
from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from tapelab.errors import InputError
from tapelab.fetch import aws, node
from tapelab.fetch.client import FetchError
from tapelab.fetch.params import NODE_VARIABLE, EthereumAws, EthereumNode
from tapelab.readers.combine import whole_days
from tapelab.sources import expand
from tests.fetch.services import Files, Node, Reply, chain, cut_after, midnight
from tests.readers.files import read

FIRST = date(2024, 1, 1)
SECOND, THIRD = FIRST + timedelta(1), FIRST + timedelta(2)
BLOCKS = chain(FIRST, 24 * 4)


def hashes(first, stop):
    return [tx["hash"] for block in BLOCKS[first:stop] for tx in block["transactions"]]


def fetched_hashes(folder):
    return [pl.read_parquet(path)["hash"].to_list() for path in sorted(folder.glob("[!.]*"))]


def test_days_split_at_midnight_whatever_the_node_does(serve):
    service = Node(BLOCKS, batch_limit=5)
    service.null_once = {3, 24, 25, 47}
    service.faults = {0: Reply(status=429), 2: Reply(status=502), 9: cut_after(5)}
    params = EthereumNode(**serve(service), start=FIRST, end=SECOND)
    node.transactions(params)
    assert fetched_hashes(params.out) == [hashes(0, 24), hashes(24, 48)]
    parts, outcomes = read("transactions", params.out)
    assert (outcomes, parts["2024-01-02"]["receiver"].null_count()) == ({"kept": 48}, 8)
    assert whole_days(expand([str(params.out)])) == {"2024-01-01", "2024-01-02"}


@pytest.mark.parametrize("status", [200, 500])
def test_a_batch_that_is_refused_call_by_call_gets_smaller(serve, status):
    params = EthereumNode(**serve(Node(BLOCKS, batch_limit=3, refuses_each_with=status)), start=FIRST, end=FIRST)
    node.transactions(params.model_copy(update={"attempts": 1}))
    assert fetched_hashes(params.out) == [hashes(0, 24)]


def test_a_day_is_taken_only_once_a_later_block_is_final(serve):
    params = EthereumNode(**serve(Node(BLOCKS, finalised=47)), start=FIRST, end=SECOND)
    with pytest.raises(InputError, match=r"2024-01-02 \(the node has not finalised"):
        node.transactions(params)
    assert fetched_hashes(params.out) == [hashes(0, 24)]


def test_a_stopped_day_is_hidden_and_resumed(serve, monkeypatch):
    monkeypatch.setattr(node, "SEGMENT", 5)
    service = Node(BLOCKS)
    service.broken = {41}
    params = EthereumNode(**serve(service), start=SECOND, end=SECOND, attempts=2)
    with pytest.raises(FetchError, match="limit exceeded"):
        node.transactions(params)
    assert fetched_hashes(params.out) == []
    service.broken, service.served = set(), []
    node.transactions(params)
    assert (fetched_hashes(params.out), min(service.served)) == ([hashes(24, 48)], 39)


def test_a_node_without_old_blocks_serves_recent_days(serve):
    params = EthereumNode(**serve(Node(BLOCKS[20:75])), start=THIRD, end=THIRD)
    node.transactions(params)
    assert fetched_hashes(params.out) == [hashes(48, 72)]


def test_blocks_of_two_forks_are_refused(serve):
    blocks = [block | {"hash": "0xother"} if number == 5 else block for number, block in enumerate(BLOCKS)]
    with pytest.raises(FetchError, match="block 6 does not follow"):
        node.transactions(EthereumNode(**serve(Node(blocks)), start=FIRST, end=FIRST))


def test_the_nodes_key_is_in_no_message(serve, monkeypatch, caplog):
    caplog.set_level("INFO", "tapelab")
    service = Node(BLOCKS)
    service.faults = {0: Reply(status=500), 1: Reply(b"forbidden", 403)}
    params = serve(service)
    monkeypatch.setenv(NODE_VARIABLE, f"{params.pop('url')}/v3/secret")
    with pytest.raises(FetchError, match="HTTP 403") as raised:
        node.transactions(EthereumNode(**params))
    assert service.requests[0].path == "/v3/secret"
    assert "HTTP 500" in caplog.text
    assert "secret" not in f"{raised.value}{caplog.text}"


def test_real_replies_give_what_ethereum_etl_makes_of_them(serve, real_data):
    folder, day = real_data / "chain/ethereum-etl/blocks_with_transactions", date(2015, 8, 7)
    real = [json.loads(path.read_text())["result"] for path in sorted(folder.glob("web3_*"))]
    around = [
        {"number": hex(number), "timestamp": hex(midnight(day) + seconds), "transactions": []}
        for number, seconds in ((47216, -9), (47217, -1), (47220, 86_400))
    ]
    params = EthereumNode(**serve(Node([*real, *around])), start=day, end=day)
    node.transactions(params)
    fetched, expected = (read("transactions", path)[0] for path in (params.out, folder / "expected_transactions.csv"))
    assert fetched["2015-08-07"].height == 4
    assert fetched["2015-08-07"].equals(expected["2015-08-07"])


def bucket(blocks=BLOCKS, lost_hash=None):
    """Two files a day and table, with the bucket's columns, of which `input` is most of the bytes."""
    tables, rng = {}, random.Random(0)
    for block in blocks:
        number, time = int(block["number"], 16), datetime.fromtimestamp(int(block["timestamp"], 16), UTC)
        name = f"date={time.date()}/part-{number % 2}.snappy.parquet"
        counted = {"number": number, "transaction_count": len(block["transactions"])}
        tables.setdefault(f"/v1.0/eth/blocks/{name}", []).append(counted)
        tables.setdefault(f"/v1.0/eth/transactions/{name}", []).extend(
            {
                "hash": tx["hash"],
                "from_address": tx["from"],
                "to_address": tx["to"],
                "input": rng.randbytes(40_000).hex(),
            }
            | {"block_timestamp": time.replace(tzinfo=None), "block_number": number}
            for tx in block["transactions"]
            if tx["hash"] != lost_hash
        )
    files = {path: io.BytesIO() for path in tables}
    for path, rows in tables.items():
        pl.DataFrame(rows).write_parquet(files[path], compression="snappy", statistics=False)
    return Files({path: file.getvalue() for path, file in files.items()})


def test_aws_gives_what_a_node_does_without_downloading_the_input_column(serve, tmp_path):
    service = bucket()
    service.faults = {0: Reply(status=503), 3: cut_after(10)}
    params = EthereumAws(**serve(service), start=FIRST, end=SECOND)
    paths = aws.transactions(params).new
    from_node = EthereumNode(**serve(Node(BLOCKS)) | {"out": tmp_path / "node"}, start=FIRST, end=SECOND)
    for ours, theirs in zip(paths, node.transactions(from_node).new, strict=True):
        assert ours.name == theirs.name
        assert pl.read_parquet(ours).equals(pl.read_parquet(theirs))
    assert service.sent < sum(map(len, service.files.values())) / 10


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"lost_hash": hashes(24, 48)[3]}, "has 23 transactions, and its blocks count 24"),
        ({"blocks": BLOCKS[:24] + BLOCKS[26:]}, "lacks some of its blocks"),
        ({"blocks": BLOCKS[:46] + BLOCKS[48:]}, "lacks some of its blocks"),
        ({"blocks": BLOCKS[:40]}, "no blocks for 2024-01-03"),
    ],
)
def test_part_of_a_day_in_the_bucket_is_not_taken(serve, changes, cause):
    params = EthereumAws(**serve(bucket(**changes)), start=SECOND, end=SECOND)
    with pytest.raises(InputError, match=cause):
        aws.transactions(params)
    assert fetched_hashes(params.out) == []


@pytest.mark.parametrize(("before_midnight", "whole"), [(1, True), (12, True), (13, False)])
def test_a_day_that_fills_its_last_slot_does_not_wait_for_the_next(serve, before_midnight, whole):
    last = BLOCKS[47] | {"timestamp": hex(midnight(SECOND) + 86_400 - before_midnight)}
    params = EthereumAws(**serve(bucket([*BLOCKS[:47], last])), start=SECOND, end=SECOND)
    with nullcontext() if whole else pytest.raises(InputError, match="no blocks for 2024-01-03"):
        aws.transactions(params)
    assert fetched_hashes(params.out) == [hashes(24, 48)] * whole


def test_the_flow_takes_its_parameters_as_a_schedule_gives_them(serve):
    from tapelab.flows.fetch import ethereum_node

    given = serve(Node(BLOCKS)) | {"start": "2024-01-02", "end": "2024-01-02"}
    (path,) = ethereum_node.fn(**ethereum_node.validate_parameters({"params": given})).new
    assert pl.read_parquet(path)["hash"].to_list() == hashes(24, 48)
