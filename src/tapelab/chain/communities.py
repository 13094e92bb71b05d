"""Louvain communities of a weighted, undirected graph."""

import networkit as nk
import numpy as np
from scipy.sparse import coo_array, csr_array


def louvain(graph: csr_array) -> np.ndarray:
    """Each node's community.

    A leaf always gains by joining its only neighbour (Brandes et al. 2008), and most addresses are leaves.
    So NetworKit is given the graph with each leaf folded into its neighbour, as a self-loop of the same weight.
    """
    node = np.arange(graph.shape[0])
    degree = np.diff(graph.indptr)
    neighbour = graph.indices[graph.indptr[:-1]]
    folds = (degree == 1) & ((degree[neighbour] > 1) | (neighbour < node))  # of two lone leaves, one stays
    kept = np.cumsum(~folds) - 1
    host = kept[np.where(folds, neighbour, node)]
    source = np.repeat(node, degree)
    once = source < graph.indices
    ends = host[source[once]], host[graph.indices[once]]
    size = int(kept[-1]) + 1
    return _plm(csr_array((graph.data[once], ends), shape=(size, size)).tocoo())[host]


def _plm(edges: coo_array) -> np.ndarray:
    """NetworKit's Louvain repeats only on one thread. Its thread count is also other libraries', so it is put back."""
    ends = edges.row.astype(np.uintp), edges.col.astype(np.uintp)
    threads = nk.getMaxNumberOfThreads()
    nk.setNumberOfThreads(1)
    try:
        graph = nk.GraphFromCoo((edges.data, ends), n=edges.shape[0], weighted=True)
        return np.array(nk.community.PLM(graph, par="none").run().getPartition().getVector())
    finally:
        nk.setNumberOfThreads(threads)


def modularity(graph: csr_array, community: np.ndarray) -> float:
    source = np.repeat(community, np.diff(graph.indptr))
    total = graph.data.sum()
    inside = graph.data[source == community[graph.indices]].sum()
    return float(inside / total - ((np.bincount(source, graph.data) / total) ** 2).sum())
