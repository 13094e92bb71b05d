"""Influence by the paper's network: tapelab against Captum, from windows on the host to scores on the host.

Captum is handed its dense, standardised input ready made, and the best of three batch sizes. tapelab starts from the
windows table's own columns. The error depends on the weights, so several networks may be scored.
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import torch
from captum.attr import Saliency
from torch import Tensor, nn

from benchmarks.bellwether.plain_network import dense_channels, plain_grid, random_windows
from benchmarks.timing import best_of, show
from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import PAPER
from tapelab.bellwether.learning.channels import Compact, fit_scaling
from tapelab.bellwether.learning.influence import Scorer
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.model_file import load_model
from tapelab.bellwether.learning.shards import Labelled, Sample, write_shards
from tapelab.bellwether.learning.training import train_network

GPU = torch.cuda.is_available()
CHECKED = 8192 if GPU else 512  # windows compared with float64


def trained_model(seed: int = 0) -> bytes:
    windows, up = random_windows(20_000 if GPU else 1_000, seed=1)
    scaling = fit_scaling([windows])
    with tempfile.TemporaryDirectory() as folder:
        shards = write_shards([Labelled(*windows, up)], scaling, 289, Path(folder), 10**9)
        return train_network(PAPER, Sample(289, scaling, shards, shards), Schedule(2, 2), seed, Path(folder)).model


def captum_scores(network: nn.Module, dense: Tensor, batch_size: int) -> Tensor:
    device, saliency = next(network.parameters()).device, Saliency(lambda windows: network(windows).sigmoid())
    batches = (batch.to(device).requires_grad_() for batch in dense.split(batch_size))
    return torch.cat([(1000 * saliency.attribute(batch, target=0).sum(1)).cpu() for batch in batches])


def captum_seconds(network: nn.Module, dense: Tensor) -> float:
    sizes = (512, 2048, 8192) if GPU else (32, 128, 512)
    return min(best_of(partial(captum_scores, network, dense, size), 2, warm_up=False)[0] for size in sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=100_000 if GPU else 4_000)
    parser.add_argument("--networks", type=int, default=3 if GPU else 1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    windows, theirs = random_windows(args.windows)[0], None
    for seed in range(args.networks):
        model = trained_model(seed)
        (card, network), scorer = load_model(model), Scorer(model)
        plain = plain_grid(card, network).eval().to(scorer.device)
        theirs = theirs or captum_seconds(plain, dense_channels(card, windows))
        ours, influence = best_of(partial(scorer.influence, windows, "gradient"))
        show(f"Influence of {args.windows:,} windows, seed {seed}", ours, "Captum's Saliency", theirs, 10 if GPU else 2)

        every = max(args.windows // CHECKED, 1)
        checked = Compact(*(part[::every] for part in windows))
        reference = captum_scores(plain.double(), dense_channels(card, checked, torch.float64), 512)
        error = (influence.scores[::every] - reference).norm() / reference.norm()
        print(
            f"{hardware.device_name(scorer.device)}: "
            f"{args.windows / ours:,.0f} windows a second against {args.windows / theirs:,.0f}; "
            f"{error:.2%} from float64 (relative L2, at most 2%)"
        )


if __name__ == "__main__":
    main()
