"""One day's transactions as a graph."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit
from scipy.sparse import csr_array

from tapelab.chain.properties import Properties, graph_properties
from tapelab.schemas.chain import Keys, Pairs
from tapelab.schemas.inputs import Transactions
from tapelab.schemas.table import DataFrame

_ODD = np.uint64(0x9E3779B97F4A7C15)  # any odd factor makes a pair's key depend on its direction


class DescribedDay(NamedTuple):
    properties: Properties
    addresses: DataFrame[Keys]
    pairs: DataFrame[Pairs]


def describe_day(transactions: DataFrame[Transactions]) -> DescribedDay:
    """The graph's properties, and the keys that the count of addresses seen and the slicing need."""
    graph, addresses, pairs = build_graph(transactions)
    counts: Properties = {
        "transactions": transactions.height,
        "self_transfers": int((transactions["sender"] == transactions["receiver"]).sum()),
        "contract_creations": transactions["receiver"].null_count(),
    }
    return DescribedDay(counts | graph_properties(graph), addresses, pairs)


def list_addresses(transactions: DataFrame[Transactions]) -> DataFrame[Keys]:
    """All that is needed of a day before the study's start."""
    return build_graph(transactions)[1]


def build_graph(transactions: pl.DataFrame) -> tuple[csr_array, DataFrame[Keys], DataFrame[Pairs]]:
    """Transactions from row to column, the nodes' addresses, and every pair.

    Nodes are numbered by their addresses' hashes, so nothing depends on the order of the rows.
    """
    sender, receiver = _hashes(transactions["sender"]), _hashes(transactions["receiver"])
    pair, number = _numbered(sender * _ODD + receiver)
    row, weight = np.empty(len(pair), np.int64), np.bincount(number)
    row[number] = np.arange(len(number))
    is_link = (sender != receiver)[row] & transactions["receiver"].is_not_null().to_numpy()[row]
    row = row[is_link]
    address, node = _numbered(np.concatenate([sender[row], receiver[row]]))
    ends = node.reshape(2, -1)
    graph = csr_array((weight[is_link].astype(np.float64), (ends[0], ends[1])), shape=(len(address), len(address)))
    pairs = pl.DataFrame({"key": pair, "transactions": weight.astype(np.uint32)})
    return graph, Keys.typed(pl.DataFrame({"key": address})), Pairs.typed(pairs)


def _hashes(addresses: pl.Series) -> np.ndarray:
    """A run stores addresses as their hashes, and a notebook has them as text. Both give the same graph."""
    return (addresses.fill_null(0) if addresses.dtype == pl.UInt64 else addresses.hash()).to_numpy()


def _numbered(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(return_inverse=True)`, which would sort the rows' numbers and take twice as long."""
    ordered = np.sort(hashes)
    opens = np.ones(len(ordered), bool)
    opens[1:] = ordered[1:] != ordered[:-1]
    distinct = ordered[opens]
    return distinct, _places(distinct, hashes, np.uint64(63 - len(distinct).bit_length()))


@njit(cache=True, nogil=True)
def _places(distinct: np.ndarray, hashes: np.ndarray, shift: np.uint64) -> np.ndarray:
    """Hashes are spread evenly, so their leading bits tell where to start looking."""
    starts = np.empty(np.int64(~np.uint64(0) >> shift) + 1, np.int32)
    for place in range(len(distinct) - 1, -1, -1):
        starts[distinct[place] >> shift] = place
    places = np.empty(len(hashes), np.int32)
    for row, key in enumerate(hashes):
        place = starts[key >> shift]
        while distinct[place] != key:
            place += 1
        places[row] = place
    return places
