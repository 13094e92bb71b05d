"""A user's torch module in the search, in attribution and in scoring."""

import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from pydantic import ValidationError
from torch import nn

import tapelab
from tapelab.bellwether.learning.architecture import OWN_MODULE
from tapelab.bellwether.learning.channels import Scaling
from tapelab.bellwether.learning.fitting import train
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.influence import Scorer
from tapelab.bellwether.learning.model_file import NetworkCard
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.params import Params, Simulation
from tapelab.bellwether.simulate import simulate
from tapelab.errors import InputError
from tapelab.own.code import Code
from tests.bellwether.learning import toy

SCALING = Scaling(("side",), (0.0,), (1.0,), (3, 4))


class Awkward(nn.Module):
    """It has running statistics, a lazy layer, a tied layer, an unused one and a lone number."""

    def __init__(self, window_size, channels):
        super().__init__()
        self.side, self.unused, self.scale = channels.index("side"), nn.Linear(2, 2), nn.Parameter(torch.tensor(1.0))
        self.norm = nn.BatchNorm1d(len(channels))
        self.last = self.tied = nn.LazyLinear(1)

    def forward(self, windows):
        return self.scale * self.last(self.norm((windows * windows[..., self.side, None]).mean(1)))


class TimeFirst(nn.GRU):
    def __init__(self, window_size, channels):
        super().__init__(len(channels), 1)

    def forward(self, windows):
        return super().forward(windows)[0][:, -1]


def linear(window_size, channels):
    return nn.Sequential(nn.Flatten(), nn.Linear(window_size * len(channels), 1))


def test_a_module_learns_a_planted_signal_and_its_influence_is_its_gradient(tmp_path):
    code = Code.of(Awkward)
    settings = SearchSettings(max_epochs=10, network=code)
    model, fit = train(**toy.study(), architecture=OWN_MODULE, settings=settings, seed=0, workspace=tmp_path)
    assert fit.validation_accuracy > 0.85
    scorer, windows = Scorer(model, torch.device("cpu"), code), compact(toy.stock_day(3, seed=9), toy.SIZE)
    module = scorer.network.module
    assert module.norm.num_batches_tracked > 0
    assert module.scale != 1
    channels = scorer.encoder.expand(scorer.encoder.standardise(windows, torch.float32), torch.float32)
    channels = channels[..., : scorer.card.scaling.channels].requires_grad_()
    module(channels).sigmoid().sum().backward()
    expected = 1000 * channels.grad.abs().sum(2)
    torch.testing.assert_close(scorer.influence(windows, "gradient").scores, expected, rtol=1e-3, atol=1e-3)


def test_the_seed_alone_sets_the_first_weights():
    card = NetworkCard(OWN_MODULE, 16, SCALING, Code.of(linear))
    first, again, other = (next(card.build(seed).parameters()) for seed in (1, 1, 2))
    assert first.equal(again)
    assert not first.equal(other)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (TimeFirst, "could see later windows"),
        (nn.Linear(3, 1), "not a module that is made already"),
        (lambda: nn.Linear(3, 1), r"called with \(window_size, channels\) raised TypeError"),
        (lambda size, channels: nn.Linear(3, 1), r"returned the shape \(5, 16, 1\) for 5 windows"),
        (lambda size, channels: nn.Linear(4, 1), "on a batch of windows raised RuntimeError"),
        (lambda size, channels: nn.Flatten(), "has weights to train"),
    ],
)
def test_a_module_that_breaks_the_contract_is_refused(module, message):
    with pytest.raises(InputError, match=message):
        NetworkCard(OWN_MODULE, 16, SCALING, Code.of(module)).build(0)


def test_the_family_needs_a_module():
    with pytest.raises(ValidationError, match="the family own needs network"):
        Params(out="run", trades="trades.csv", families=["own"])


def test_a_module_that_wins_is_saved_without_its_code_and_scores_when_it_is_given_again(tmp_path):
    inputs = {"trades": simulate(Simulation(symbols=1, days=3, windows=14), tmp_path / "input")["trades"]}
    options = {"trials": 3, "max_epochs": 1, "training_seeds": 2, "families": ["own"], "window_sizes": [289]}
    run = tapelab.run("bellwether", out=tmp_path / "run", network=linear, **inputs, **options)
    assert run.table("trials")["family"].to_list() == ["grid", "own", "own"]
    assert {path.name for path in (tmp_path / "run/model").iterdir()} == {"card.json", "network.safetensors"}
    assert run.model.with_network(linear).scorer.card.architecture.family == "own"

    scored = tapelab.score("bellwether", model=tmp_path / "run", out=tmp_path / "scored", network=linear, **inputs)
    studied = run.table("influence").sort("time")
    assert_frame_equal(scored.table("influence").join(studied, "time", "semi").sort(pl.col("time")), studied)
    for network, message in {None: "give it again, with --network", Awkward: "is not what the model was"}.items():
        with pytest.raises(InputError, match=message):
            tapelab.score("bellwether", model=tmp_path / "run", out=tmp_path / "scored", network=network, **inputs)
