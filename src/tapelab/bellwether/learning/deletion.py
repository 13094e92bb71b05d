"""The deletion test: do a window's top-scored trades move its prediction more than others at like positions?"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tapelab.bellwether.learning.channels import Compact
from tapelab.bellwether.learning.influence import Scorer

MASKED_SHARE = 0.1


class Shifts(NamedTuple):
    top: Tensor
    matched: Tensor


def deletion_shifts(scorer: Scorer, windows: Compact, scores: Tensor, seed: int) -> Shifts:
    """The change in each window's probability on masking its top trades, and on masking as many matched ones.

    A window's matched trades are those at the positions of another window's top trades, and each window lends its
    positions once. So both masks cover every position equally often, and scores that only follow position tie.
    """
    count = max(round(MASKED_SHARE * scores.shape[1]), 1)
    top = torch.zeros_like(scores, dtype=torch.bool).scatter_(1, scores.topk(count, dim=1).indices, True)
    ring = torch.from_numpy(np.random.default_rng(seed).permutation(len(scores)))
    matched = torch.empty_like(top)
    matched[ring] = top[ring.roll(1)]
    whole = scorer.predict(windows)
    return Shifts(*((scorer.predict(windows, masked) - whole).abs() for masked in (top, matched)))
