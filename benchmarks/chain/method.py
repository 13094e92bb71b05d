"""tapelab doing the plain script's work: the study without placebos, walk-forward refits or Table 1's models."""

import math
from pathlib import Path

from tapelab.chain.features import FAMILY_OF
from tapelab.chain.params import Params
from tapelab.engine.run import Run
from tapelab.flows.chain.study import method
from tapelab.results import scan_table

# Louvain and the trees' sampling are random. The rest must agree to five figures.
TOLERANCES = {
    "modularity": {"abs_tol": 0.005},
    "communities": {"rel_tol": 0.2},
    "base_log_loss": {"abs_tol": 0.1},
    "full_log_loss": {"abs_tol": 0.1},
}


def run(fields: dict, out: Path) -> dict[str, float]:
    params = Params(**fields | {"out": out})
    with Run("chain", params).going() as one:
        summary = method(one, params, controls=False)
    means = scan_table(params.out, "indicators").select(*FAMILY_OF).mean().collect().row(0, named=True)
    similarity = scan_table(params.out, "slices").collect()["jaccard"].mean()
    # The plain script has XGBoost alone.
    xgboost = {name.replace("_xgboost", ""): value for name, value in summary.metrics.items() if "_xgboost" in name}
    return means | summary.counts | summary.metrics | xgboost | {"jaccard": similarity}


def agree(ours: dict, theirs: dict) -> None:
    for name, value in theirs.items():
        assert math.isclose(ours[name], value, **TOLERANCES.get(name, {"rel_tol": 1e-5})), (name, ours[name], value)
