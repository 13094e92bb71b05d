from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
import pytest
import torch
from captum.attr import InputXGradient, IntegratedGradients, Saliency

from tapelab.bellwether import card as study
from tapelab.bellwether.attributes import INPUTS
from tapelab.bellwether.card import Baselines, Logistic, Rules
from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import PAPER, PER_TRADE, WEIGHTED_FLOW
from tapelab.bellwether.learning.attribution import INTEGRATION_STEPS
from tapelab.bellwether.learning.channels import Compact, Encoder, fit_scaling
from tapelab.bellwether.learning.deletion import deletion_shifts
from tapelab.bellwether.learning.fitting import train, untrain
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.influence import Scorer
from tapelab.bellwether.learning.model_file import NetworkCard, dump_model, load_model, read_card
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.stems import SplitStem
from tapelab.bellwether.model import Model
from tapelab.errors import InputError
from tests.bellwether.learning import toy
from tests.bellwether.plain_network import dense_channels, plain_grid, random_windows

CAPTUM = {
    "gradient": lambda probability: Saliency(probability).attribute,
    "gradient_x_input": lambda probability: InputXGradient(probability).attribute,
    "integrated_gradients": lambda probability: partial(
        IntegratedGradients(probability).attribute, n_steps=INTEGRATION_STEPS, method="riemann_middle"
    ),
}
NETWORKS = {
    "paper": (PAPER, 64),
    "odd side, even kernel": (replace(toy.SMALL_GRID, kernels=(4, 2)), 289),
    "odd side, odd kernel": (replace(toy.SMALL_GRID, kernels=(3, 2)), 25),
    "even side, odd kernel": (replace(toy.SMALL_GRID, kernels=(5, 2)), 36),
    "sequence": (replace(PER_TRADE, filters=(7,), kernels=(3,)), 289),
    "flow": (WEIGHTED_FLOW, 289),
}

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def model_and_windows(name, count):
    architecture, size = NETWORKS[name]
    windows = random_windows(count, size)[0]
    if architecture.extra_inputs:
        windows.values[..., INPUTS.index("side")] = windows.values[..., 0].sign()
    scaling = fit_scaling([Compact(windows.values, windows.venue % 19)])  # two venues are new to the network
    card = NetworkCard(architecture, size, scaling)
    return dump_model(card, toy.with_biases(card.build(0))), windows


def captum_in_float64(model, windows, score):
    card, network = load_model(model)
    network, grid = network.double(), card.architecture.family == "grid"
    plain = plain_grid(card, network).double().eval() if grid else lambda dense: network(dense.mT).unsqueeze(1)
    dense = dense_channels(card, windows, torch.float64).requires_grad_()
    attribution = CAPTUM[score](lambda dense: plain(dense).sigmoid())(dense, target=0)
    return plain(dense).sigmoid().squeeze(1).detach(), 1000 * attribution.abs().sum(1).detach()


def relative_error(ours, reference):
    return (ours - reference).norm() / reference.norm()


@pytest.mark.parametrize("score", CAPTUM)
@pytest.mark.parametrize("name", NETWORKS)
def test_in_float32_influence_equals_captums(name, score, monkeypatch):
    monkeypatch.setattr(hardware, "pull_back_dtype", lambda device: torch.float32)
    model, windows = model_and_windows(name, 3)
    ours = Scorer(model, torch.device("cpu")).influence(windows, score)
    probability, scores = captum_in_float64(model, windows, score)
    assert relative_error(ours.probability, probability) < 1e-5
    assert relative_error(ours.scores, scores) < 1e-4


@pytest.mark.parametrize("score", CAPTUM)
@pytest.mark.parametrize("name", ["odd side, even kernel", "sequence"])
def test_on_the_best_device_influence_is_within_two_percent_over_many_batches(name, score, monkeypatch):
    monkeypatch.setattr(hardware, "windows_at_once", lambda device, size, family: 5)
    model, windows = model_and_windows(name, 12 if score == "integrated_gradients" else 128)
    assert (
        relative_error(Scorer(model).influence(windows, score).scores, captum_in_float64(model, windows, score)[1])
        < 0.02
    )


@pytest.mark.parametrize("name", ["paper", "odd side, even kernel", "odd side, odd kernel"])
def test_the_gpus_split_convolution_keeps_the_precision_of_float32(name):
    model, windows = model_and_windows(name, 64)
    (card, network), device = load_model(model), hardware.best_device()
    expected = plain_grid(card, network).double()[:2](dense_channels(card, windows, torch.float64))
    encoder = Encoder(card.scaling, device)
    standardised = encoder.standardise(Compact(*(part.to(device) for part in windows)), torch.float32)
    ours = SplitStem(network.to(device), encoder).convolve(standardised).cpu()[:, : expected.shape[1]]
    side = ours.shape[-1]
    assert relative_error(ours + network.first.bias.cpu().view(-1, 1, 1), expected[..., :side, :side]) < 2e-5


@pytest.mark.parametrize("name", ["paper", "sequence"])
def test_a_masked_trade_is_one_with_all_channels_zero(name):
    model, windows = model_and_windows(name, 4)
    card, network = load_model(model)
    masked = windows.values[..., 0] > 0.5
    expected = network(dense_channels(card, windows).mT * ~masked.unsqueeze(2)).sigmoid()
    torch.testing.assert_close(Scorer(model).predict(windows, masked), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["paper", "odd side, even kernel"])
def test_a_grids_push_is_its_mean_gradient_times_the_trades_centred_channels(name, monkeypatch):
    monkeypatch.setattr(hardware, "pull_back_dtype", lambda device: torch.float32)
    model, windows = model_and_windows(name, 3)
    card, network = load_model(model)
    dense = dense_channels(card, windows).requires_grad_()
    (gradient,) = torch.autograd.grad(plain_grid(card, network).eval()(dense).sum(), dense)
    expected = 1000 * (gradient.mean(2, keepdim=True) * (dense - dense.mean(2, keepdim=True))).sum(1)
    scorer = Scorer(model, torch.device("cpu"))
    attributed = scorer.influence_with_pushes(windows, "gradient")
    assert relative_error(attributed.pushes, expected) < 1e-3
    assert torch.equal(attributed.scores, scorer.influence(windows, "gradient").scores)


@pytest.mark.parametrize("architecture", [WEIGHTED_FLOW, PER_TRADE], ids=["flow", "sequence"])
def test_copies_of_a_trade_push_alike_wherever_they_stand_though_their_influence_differs(architecture):
    windows = compact(toy.stock_day(4, seed=0, size=289), 289)
    card, places = NetworkCard(architecture, 289, fit_scaling([windows])), [0, 150, 280, 288]
    for part in windows:
        part[:, places] = part[:, :1].clone()
    scorer = Scorer(dump_model(card, toy.with_biases(card.build(0))))
    _, scores, pushes = scorer.influence_with_pushes(windows, "gradient")
    torch.testing.assert_close(pushes[:, places], pushes[:, :1].expand(-1, 4), rtol=1e-3, atol=1e-3)
    assert (scores[:, 288] > 3 * scores[:, 0]).all()
    assert pushes.std() > 0.1


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    given = {"architecture": PER_TRADE, "settings": SearchSettings(), "workspace": tmp_path_factory.mktemp("train")}
    return train(**toy.study(3840), **given, seed=0).model


def test_influence_falls_on_the_planted_venue_only_after_training(model):
    """By gradient × input. The plain gradient also counts how much it would matter if a trade were on that venue."""
    windows = compact(toy.stock_day(200, seed=9), toy.SIZE)
    planted = windows.venue == toy.VENUE

    def contrast(model):
        scores = Scorer(model).influence(windows, "gradient_x_input").scores
        return scores[planted].mean() / scores[~planted].mean()

    untrained = untrain(model, seed=0)
    assert read_card(untrained) == read_card(model)
    assert contrast(model) > 3
    assert contrast(untrained) < 1.5


def test_a_windows_scores_and_prediction_do_not_depend_on_the_others(model):
    day, scorer = toy.stock_day(30, seed=9), Scorer(model)
    together = scorer.influence(compact(day, toy.SIZE), "gradient")
    alone = scorer.influence(compact(day.filter(window=17), toy.SIZE), "gradient")
    torch.testing.assert_close(together.probability, scorer.predict(compact(day, toy.SIZE)))
    torch.testing.assert_close(alone.scores[0], together.scores[17], rtol=1e-3, atol=1e-6)


def test_deletion_passes_true_scores_and_ties_on_scores_that_follow_position(model):
    windows, scorer = compact(toy.stock_day(300, seed=9), toy.SIZE), Scorer(model)
    top, matched = deletion_shifts(scorer, windows, scorer.influence(windows, "gradient").scores, seed=0)
    assert top.mean() > 2 * matched.mean()
    top, matched = deletion_shifts(scorer, windows, torch.arange(toy.SIZE).expand(300, -1), seed=0)
    assert torch.equal(top, matched)
    assert top.mean() > 0


def test_windows_of_another_size_are_refused(model):
    with pytest.raises(InputError, match="windows of 16 trades, and these have 64"):
        Scorer(model).predict(compact(toy.stock_day(2, seed=0, size=64), 64))


def test_a_saved_model_predicts_as_the_network_that_was_saved(model):
    rules = Rules(majority=True, logistic=Logistic(intercept=0, weights={}), price_logistic=None)
    baselines = Baselines(pooled=rules, by_symbol={}, fitted_until=date(2018, 1, 2))
    card = study.BellwetherCard(window_size=toy.SIZE, label="mean", quotes=True, etfs=[], baselines=baselines)
    loaded, day = Model.load({study.CARD_FILE: card.to_bytes(), study.NETWORK_FILE: model}), toy.stock_day(200, seed=9)
    assert loaded.card == card
    assert ((loaded.probability(day) > 0.5) == day["up"].gather_every(toy.SIZE).to_numpy()).mean() > 0.85
    calls = loaded.predict(day)
    rise = np.where(calls["prediction"] == "up", calls["probability"], 1 - calls["probability"])
    assert rise == pytest.approx(loaded.probability(day), abs=1e-6)
    assert (calls["window"].to_list(), calls["probability"].min() >= 0.5) == (list(range(200)), True)
