"""All network properties of an Ethereum-sized day, beside an igraph script and a NetworKit script.

All three start from one frame of hex addresses, and run their graph algorithms on one thread. Ours also makes the keys
for slicing and for addresses seen. Each is warmed up on a small day, and then takes the best of two.
"""

from collections.abc import Iterator
from functools import partial

import igraph
import networkit as nk
import numpy as np
import polars as pl

from benchmarks.rows import Row, speed_up
from benchmarks.timing import best_of
from tapelab.chain.graph import describe_day
from tapelab.chain.market import simulate_market, simulate_transfers


def ethereum_like_day(transactions: int, day: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(day)
    market = simulate_market(pl.Series(range(day + 1)), 0, rng)
    return simulate_transfers(day, transactions, market._replace(activity=np.ones(day + 1)), rng)


def numbered_links(transactions: pl.DataFrame) -> tuple[int, pl.DataFrame, pl.DataFrame]:
    """The scripts' shared start: the number of nodes, and the weighted links with and without direction."""
    links = transactions.filter(pl.col("sender") != pl.col("receiver")).group_by("sender", "receiver").len("weight")
    names = pl.Enum(pl.concat([links["sender"], links["receiver"]]).unique())
    directed = links.with_columns(pl.col("sender", "receiver").cast(names).to_physical().cast(pl.Int64))
    ends = {"sender": pl.min_horizontal("sender", "receiver"), "receiver": pl.max_horizontal("sender", "receiver")}
    return len(names.categories), directed, directed.group_by(**ends).agg(pl.sum("weight"))


def summary(**by_node: object) -> dict[str, float]:
    values = {name: np.asarray(one) for name, one in by_node.items()}
    degrees, counts = np.unique(values["degree"], return_counts=True)
    return (
        {f"{name}_mean": one.mean() for name, one in values.items()}
        | {f"{name}_std": one.std() for name, one in values.items()}
        | {"degree_slope": np.polyfit(np.log(degrees), np.log(counts), 1)[0]}
    )


def with_igraph(transactions: pl.DataFrame) -> dict[str, float]:
    nodes, arcs, edges = numbered_links(transactions)
    directed = igraph.Graph(nodes, arcs.select("sender", "receiver").to_numpy(), directed=True)
    graph = igraph.Graph(nodes, edges.select("sender", "receiver").to_numpy())
    communities = graph.community_multilevel(edges["weight"].to_list())
    return summary(
        degree=graph.degree(),
        neighbour_degree=graph.knn()[0],
        clustering=graph.transitivity_local_undirected(mode="zero"),
        pagerank=directed.pagerank(weights=arcs["weight"].to_list()),
    ) | {
        "assortativity": graph.assortativity_degree(directed=False),
        "modularity": communities.modularity,
        "reciprocity": 2 * (len(arcs) - len(edges)) / len(arcs),
        "lcc_nodes": max(graph.connected_components().sizes()),
    }


def with_networkit(transactions: pl.DataFrame) -> dict[str, float]:
    nodes, arcs, edges = numbered_links(transactions)

    def build(links: pl.DataFrame, directed: bool) -> nk.Graph:
        ends = tuple(links[name].to_numpy().astype(np.uintp) for name in ("sender", "receiver"))
        return nk.GraphFromCoo((links["weight"].to_numpy().astype(float), ends), nodes, True, directed)

    graph, ends = build(edges, False), edges.select("sender", "receiver").to_numpy().T
    here, there = ends.ravel(), ends[::-1].ravel()
    degree = np.bincount(here)
    sinks = nk.centrality.SinkHandling.DistributeSinks
    communities = nk.community.PLM(graph).run().getPartition()
    return summary(
        degree=degree,
        neighbour_degree=np.bincount(here, degree[there]) / degree,
        clustering=nk.centrality.LocalClusteringCoefficient(graph, turbo=True).run().scores(),
        pagerank=nk.centrality.PageRank(build(arcs, True), distributeSinks=sinks).run().scores(),
    ) | {
        "assortativity": np.corrcoef(degree[here], degree[there])[0, 1],
        "modularity": nk.community.Modularity().getQuality(communities, graph),
        "reciprocity": 2 * (len(arcs) - len(edges)) / len(arcs),
        "lcc_nodes": max(nk.components.ConnectedComponents(graph).run().getComponentSizes().values()),
    }


def rows(small: bool) -> Iterator[Row]:
    size = 20_000 if small else 1_000_000
    day, threads = ethereum_like_day(size), nk.getMaxNumberOfThreads()
    nk.setNumberOfThreads(1)
    timed = []
    for script in (describe_day, with_igraph, with_networkit):
        script(ethereum_like_day(1_000))
        timed.append(best_of(partial(script, day), repeats=2, warm_up=False))
    nk.setNumberOfThreads(threads)
    seconds, described = timed[0]
    ours = described.properties | {"clustering_mean": described.properties["clustering"]}
    for peer, (peer_seconds, theirs) in zip(("igraph", "NetworKit"), timed[1:], strict=True):
        assert ours["modularity"] > theirs.pop("modularity") - 0.005, f"modularity in {peer}"
        for name, value in theirs.items():
            np.testing.assert_allclose(ours[name], value, rtol=1e-4, err_msg=f"{name} in {peer}")
        yield speed_up(f"All properties of a day of {size:,} transactions", seconds, peer, peer_seconds, at_least=2)
