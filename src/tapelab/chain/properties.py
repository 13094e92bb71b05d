"""The network properties of section IV.3.1. Standard deviations are the population's."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from tapelab.chain.communities import louvain, modularity

Properties = dict[str, float | None]

DAMPING = 0.85
PAGERANK_TOLERANCE = 1e-10  # the mean change of a rank in one sweep; no rank is under 1 before they are scaled


def graph_properties(directed: csr_array) -> Properties:
    """`directed` holds weights, and has no self-loop and no lone node. What is undefined is None or absent."""
    nodes, links = directed.shape[0], directed.nnz
    if not links:
        return {"nodes": 0, "links": 0}
    incoming = directed.T.tocsr()
    undirected = directed + incoming
    degree = np.diff(undirected.indptr).astype(np.float64)
    neighbour_degrees = np.add.reduceat(degree[undirected.indices], undirected.indptr[:-1])
    clustering = 2 * _triangles(undirected.indptr, undirected.indices) / np.maximum(degree * (degree - 1), 1)
    pagerank = _pagerank(incoming.indptr, incoming.indices, incoming.data / directed.sum(axis=1)[incoming.indices])
    community = louvain(undirected)
    largest = int(np.bincount(connected_components(directed, directed=False)[1]).max())
    return {
        "nodes": nodes,
        "links": links,
        "degree_mean": degree.mean(),
        "degree_std": degree.std(),
        "neighbour_degree_mean": (neighbour_degrees / degree).mean(),
        "neighbour_degree_std": (neighbour_degrees / degree).std(),
        "degree_slope": _degree_slope(degree),
        "assortativity": _assortativity(degree, neighbour_degrees),
        "clustering": clustering.mean(),
        "clustering_std": clustering.std(),
        "modularity": modularity(undirected, community),
        "communities": int(np.count_nonzero(np.bincount(community))),
        "reciprocity": (2 * links - undirected.nnz) / links,
        "pagerank_mean": 1 / nodes,
        "pagerank_std": pagerank.std(),
        "lcc_nodes": largest,
        "lcc_share": largest / nodes,
    }


def _degree_slope(degree: np.ndarray) -> float | None:
    """Least squares of log frequency on log degree, a point for each degree that occurs."""
    values, counts = np.unique(degree, return_counts=True)
    return float(np.polyfit(np.log(values), np.log(counts), 1)[0]) if len(values) > 1 else None


def _assortativity(degree: np.ndarray, neighbour_degrees: np.ndarray) -> float | None:
    """Newman's: the correlation of the degrees at a link's two ends, summed node by node."""
    if degree.min() == degree.max():
        return None
    mean = (degree**2).sum() / degree.sum()
    excess = degree - mean
    return float((excess * (neighbour_degrees - degree * mean)).sum() / (degree * excess**2).sum())


@njit(cache=True, nogil=True)
def _triangles(starts: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The triangles at each node. A link is followed only towards its busier end, so a hub's list is never walked."""
    nodes = len(starts) - 1
    first = np.zeros(nodes + 1, np.int64)
    busier = np.zeros(len(neighbours), np.int64)
    for u in range(nodes):
        end = first[u]
        for v in neighbours[starts[u] : starts[u + 1]]:
            lead = (starts[v + 1] - starts[v]) - (starts[u + 1] - starts[u])
            if lead > 0 or (lead == 0 and v > u):
                busier[end] = v
                end += 1
        first[u + 1] = end
    triangles = np.zeros(nodes, np.int64)
    marked_by = np.zeros(nodes, np.int64)  # node + 1
    for u in range(nodes):
        if first[u + 1] - first[u] < 2:
            continue
        for v in busier[first[u] : first[u + 1]]:
            marked_by[v] = u + 1
        for v in busier[first[u] : first[u + 1]]:
            for w in busier[first[v] : first[v + 1]]:
                if marked_by[w] == u + 1:
                    triangles[u] += 1
                    triangles[v] += 1
                    triangles[w] += 1
    return triangles


def _pagerank(starts: np.ndarray, senders: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """With even teleports, the nodes that send nothing only scale the solution of x = 1 + damping × Pᵀx."""
    sends = np.bincount(senders, minlength=len(starts) - 1) > 0
    receives = np.diff(starts) > 0
    rank = np.ones(len(sends))
    # Only a node that both receives and sends can be on a cycle; the others follow from those in one sweep.
    relays = np.flatnonzero(sends & receives)
    while _sweep(relays, starts, senders, shares, rank) > PAGERANK_TOLERANCE * len(rank):
        pass
    _sweep(np.flatnonzero(~sends), starts, senders, shares, rank)
    return rank / rank.sum()


@njit(cache=True, nogil=True)
def _sweep(nodes: np.ndarray, starts: np.ndarray, senders: np.ndarray, shares: np.ndarray, rank: np.ndarray) -> float:
    """One Gauss-Seidel pass over `nodes`, in place. Returns the total change."""
    change = 0.0
    for node in nodes:
        inflow = 0.0
        for link in range(starts[node], starts[node + 1]):
            inflow += shares[link] * rank[senders[link]]
        change += abs(1 + DAMPING * inflow - rank[node])
        rank[node] = 1 + DAMPING * inflow
    return change
