"""All network properties of an Ethereum-sized day, beside an igraph script and a NetworKit script, on one thread.

OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 python -m benchmarks.chain.graphs [--transactions 1000000]

All three start from the same frame of hex addresses. Ours also makes the keys for slicing and for addresses seen.
"""

import argparse

import igraph
import networkit as nk
import numpy as np
import polars as pl

from benchmarks.timing import best_of, show
from tapelab.chain.graph import describe_day
from tapelab.chain.market import simulate_market, simulate_transfers

PAPER_DAYS = 1_155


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transactions", type=int, default=1_000_000)
    size = parser.parse_args().transactions
    nk.setNumberOfThreads(1)
    describe_day(ethereum_like_day(1_000))
    day = ethereum_like_day(size)
    seconds, described = best_of(lambda: describe_day(day), repeats=2, warm_up=False)
    ours = described.properties | {"clustering_mean": described.properties["clustering"]}
    print(f"{size:,} transactions, {ours['nodes']:,} nodes, {ours['links']:,} links")
    for peer, script in (("igraph", with_igraph), ("NetworKit", with_networkit)):
        peer_seconds, theirs = best_of(lambda script=script: script(day), repeats=2, warm_up=False)
        gap = ours["modularity"] - theirs.pop("modularity")
        for name, value in theirs.items():
            np.testing.assert_allclose(ours[name], value, rtol=1e-4, err_msg=f"{name} in {peer}")
        show("chain: all properties of a day", seconds, peer, peer_seconds, target=2)
        print(f"  our modularity less {peer}’s: {gap:+.4f}; every other property agrees")
    print(f"{PAPER_DAYS:,} such days: {PAPER_DAYS * seconds / 60:.0f} minutes on one core")


if __name__ == "__main__":
    main()
