"""Each network property against networkx, and Louvain against igraph."""

import random
from collections import Counter

import igraph
import networkit
import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import linregress

from tapelab.chain.communities import louvain
from tapelab.chain.graph import build_graph, describe_day
from tapelab.chain.market import simulate_market, simulate_transfers
from tapelab.readers.transactions import numbered


def frame(transfers):
    rows = [(str(sender), None if receiver is None else str(receiver)) for sender, receiver in transfers]
    return pl.DataFrame(rows, schema={"sender": pl.String, "receiver": pl.String}, orient="row")


def reference(transfers):
    directed = nx.DiGraph()
    weights = Counter((a, b) for a, b in transfers if b is not None and a != b)
    directed.add_weighted_edges_from((a, b, weight) for (a, b), weight in weights.items())
    expected = {
        "transactions": len(transfers),
        "self_transfers": sum(a == b for a, b in transfers),
        "contract_creations": sum(b is None for _, b in transfers),
        "nodes": len(directed),
        "links": len(weights),
    }
    if not weights:
        return expected
    simple = nx.Graph(directed.edges)
    by_node = {
        "degree": dict(simple.degree),
        "neighbour_degree": nx.average_neighbor_degree(simple),
        "clustering": nx.clustering(simple),
        "pagerank": nx.pagerank(directed, tol=1e-13, max_iter=1000),
    }
    for name, values in by_node.items():
        expected[name if name == "clustering" else f"{name}_mean"] = np.mean(list(values.values()))
        expected[f"{name}_std"] = np.std(list(values.values()))
    frequency = Counter(by_node["degree"].values())
    varied = len(frequency) > 1
    largest = max(map(len, nx.connected_components(simple)))
    return expected | {
        "degree_slope": linregress(np.log(list(frequency)), np.log(list(frequency.values()))).slope if varied else None,
        "assortativity": nx.degree_assortativity_coefficient(simple) if varied else None,
        "reciprocity": nx.reciprocity(directed),
        "lcc_nodes": largest,
        "lcc_share": largest / len(simple),
    }


def assert_like_networkx(transfers):
    found = describe_day(frame(transfers)).properties
    expected = reference(transfers)
    if expected["links"]:
        directed = build_graph(frame(transfers))[0]
        undirected = (directed + directed.T).tocsr()
        community = louvain(undirected)
        groups = [set(np.flatnonzero(community == label).tolist()) for label in set(community)]
        expected["modularity"] = nx.community.modularity(nx.from_scipy_sparse_array(undirected), groups)
        expected["communities"] = len(groups)
    assert found == pytest.approx(expected, abs=1e-8)


def gap_to_igraph(transfers):
    links = [(a, b) for a, b in transfers if b is not None and a != b]
    graph = igraph.Graph.TupleList(links)
    graph.es["weight"] = 1
    graph.simplify(combine_edges="sum")
    random.seed(0)
    return describe_day(frame(transfers)).properties["modularity"] - graph.community_multilevel("weight").modularity


def simulated_day(usual, seed=0):
    rng = np.random.default_rng(seed)
    return simulate_transfers(0, usual, simulate_market(pl.Series([0]), 1, rng), rng)


@pytest.fixture(scope="module")
def dgd_days(real_data):
    names = ["sender", "receiver", "time"]
    path = real_data / "chain/dgd/transfers.txt.gz"
    rows = pl.read_csv(path, separator=" ", has_header=False, infer_schema=False).select(pl.nth(0, 1, 2))
    rows = rows.rename(dict(zip(rows.columns, names, strict=True)))
    days = rows.with_columns(pl.col("time").cast(pl.Int64) // 86_400).sort("time").partition_by("time")
    return [day.drop("time").rows() for day in days]


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 14), st.none() | st.integers(0, 14)), max_size=70))
@example([])
@example([(0, 1)])
@example([(0, 0), (1, None)])
@example([(0, 1), (1, 0), (0, 0)])
@example([(0, 1), (1, 2), (2, 0)])
@example([(0, leaf) for leaf in range(1, 9)])
@example([(0, 1), (2, 3), (4, 5)])
def test_properties_equal_networkx_on_random_graphs(transfers):
    assert_like_networkx(transfers)


def test_properties_equal_networkx_on_a_day_with_hubs():
    assert_like_networkx(simulated_day(2_000).rows())


def test_properties_equal_networkx_on_real_days(dgd_days):
    for transfers in [*dgd_days[::6], max(dgd_days, key=len)]:
        assert_like_networkx(transfers)


def test_a_star_is_perfectly_disassortative():
    assert describe_day(frame([(leaf, 0) for leaf in range(1, 6)])).properties["assortativity"] == pytest.approx(-1)


def test_modularity_is_near_igraph_on_real_days(dgd_days):
    gaps = [gap_to_igraph(day) for day in dgd_days if any(a != b for a, b in day)]
    assert np.abs(gaps).mean() < 0.005


def test_modularity_is_near_igraph_on_days_with_hubs():
    assert np.abs([gap_to_igraph(simulated_day(10_000, seed).rows()) for seed in range(4)]).mean() < 0.005


def test_a_day_repeats_exactly_whatever_its_row_order_and_the_thread_count():
    day = simulated_day(20_000)
    first = describe_day(day)
    threads = networkit.getMaxNumberOfThreads()
    networkit.setNumberOfThreads(2)
    try:
        again = describe_day(day.sample(fraction=1, shuffle=True, seed=1))
        assert networkit.getMaxNumberOfThreads() == 2
    finally:
        networkit.setNumberOfThreads(threads)
    assert again.properties == first.properties
    assert again.pairs.equals(first.pairs)


def test_a_day_as_text_and_as_stored_has_the_same_properties():
    day = simulated_day(5_000)
    assert describe_day(numbered(day)).properties == describe_day(day).properties


def test_pairs_have_a_direction_and_include_self_transfers():
    day = describe_day(frame([(1, 2), (1, 2), (2, 1), (3, 3)]))
    assert sorted(day.pairs["transactions"]) == [1, 1, 2]
    assert len(day.addresses) == 2
