from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from tapelab.bellwether.attributes import PAPER_INPUTS
from tapelab.bellwether.learning.architecture import PAPER, PER_TRADE, WEIGHTED_FLOW
from tapelab.bellwether.learning.channels import Compact, Encoder, fit_scaling
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.model_file import NetworkCard, dump_model, load_model
from tapelab.bellwether.learning.networks import POOLING_POWER, count_parameters
from tapelab.errors import InputError
from tests.bellwether.learning import toy
from tests.bellwether.plain_network import dense_channels, plain_grid, random_windows

CPU = torch.device("cpu")
SCALING = fit_scaling([random_windows(4)[0]])

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def channels(scaling, windows):
    encoder = Encoder(scaling, CPU)
    return encoder.expand(encoder.standardise(windows, torch.float32), torch.float32)


def test_the_papers_network_has_the_weights_of_its_table():
    convolutions = (35 * 16 + 1) * 96 + (96 * 4 + 1) * 70 + (70 * 9 + 1) * 35 + (35 * 9 + 1) * 35
    dense = 36 * 304 + 305 * 224 + 225 * 544 + 545
    network = NetworkCard(PAPER, 289, SCALING).build(0)
    assert count_parameters(network) == sum(layer.parameters for layer in network.layers()) == convolutions + dense


@pytest.mark.parametrize("seed", range(16))
def test_a_grid_network_equals_one_of_stock_layers(seed):
    rng = np.random.default_rng(seed)
    depth, size = rng.integers(1, 5), int(rng.choice([16, 25, 36, 289, 529, 900]))
    filters, kernels = (tuple(rng.integers(*bounds, depth).tolist()) for bounds in ((3, 20), (2, 6)))
    card = NetworkCard(replace(PAPER, filters=filters, kernels=kernels), size, SCALING)
    network, windows = toy.with_biases(card.build(seed)), random_windows(3, size, seed)[0]
    expected = plain_grid(card, network).eval()(dense_channels(card, windows)).squeeze(1)
    torch.testing.assert_close(network(channels(SCALING, windows)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kernel", [1, 2, 3])
def test_a_sequence_network_equals_a_causal_convolution_and_sums(kernel):
    card = NetworkCard(replace(PER_TRADE, filters=(5,), kernels=(kernel,)), 289, SCALING)
    network, windows = toy.with_biases(card.build(0)), random_windows(3)[0]
    dense = dense_channels(card, windows)
    lagged = torch.cat([functional.pad(dense, (lag, -lag)) for lag in range(kernel)], dim=1)
    value, gate = functional.linear(lagged.mT, *network.convolution.parameters()).mT.chunk(2, dim=1)
    trades = value * gate.relu()
    pooled = torch.cat([trades[..., -span:].sum(2) / span**POOLING_POWER for span in (1, 4, 16, 64, 289)], dim=1)
    torch.testing.assert_close(network(channels(SCALING, windows)), network.head(pooled).squeeze(1))


def test_a_flow_network_equals_its_formula():
    day = toy.stock_day(3, seed=0, size=289)
    windows = compact(day, 289)
    card = NetworkCard(WEIGHTED_FLOW, 289, fit_scaling([windows]))
    network, dense = toy.with_biases(card.build(0)), dense_channels(card, windows).double().numpy()
    weights = {name: weight.detach().double().numpy() for name, weight in network.named_parameters()}
    inputs = dict(zip(card.scaling.inputs, dense.swapaxes(0, 1), strict=False))
    traits = [inputs["log_gap"], inputs["log_size"], inputs["sweep"], *(3 * dense[:, len(inputs) :].swapaxes(0, 1))]
    weight = np.tensordot(weights["trait_weights"], traits, 1)
    for name, heights in zip(["log_gap", "log_size"], weights["knot_weights"].reshape(2, 9), strict=True):
        weight += np.interp(inputs[name], np.linspace(-3, 3, 9), 3 * heights)
    flow, spans = (inputs["side"] - inputs["side"].mean(1, keepdims=True)) * weight, (1, 4, 16, 64, 289)
    mix = weights["span_weights"] / np.linalg.norm(weights["span_weights"])
    logits = sum(share * flow[:, -span:].sum(1) / span**0.5 for share, span in zip(mix, spans, strict=True))
    totalled = dense[:, : card.scaling.inputs.index("sweep")]
    totals = np.hstack([totalled[..., -span:].sum(2) / span**POOLING_POWER for span in spans])
    logits += totals @ weights["total_weights"] + network.head(torch.tensor(totals).float()).detach().numpy()[:, 0]
    np.testing.assert_allclose(network(channels(card.scaling, windows)).detach(), logits, atol=1e-4)


def test_scaling_over_parts_equals_that_of_the_whole_and_drops_constants():
    days = [toy.stock_day(count, seed=count) for count in (1, 7, 30)]
    scaling = fit_scaling(compact(day, toy.SIZE) for day in days)
    assert scaling.inputs == (*(name for name in PAPER_INPUTS if name not in ("etf", "year")), "side", "sweep")
    assert scaling.venues == tuple(range(6))
    whole = np.concatenate([day.select(scaling.inputs).to_numpy() for day in days]).astype(float)
    np.testing.assert_allclose([scaling.means, scaling.deviations], [whole.mean(0), whole.std(0)], rtol=1e-12)


def test_a_new_venue_a_new_year_and_a_stub_quote_stay_harmless():
    day = toy.stock_day(20, seed=0)
    scaling = fit_scaling([compact(day, toy.SIZE)])
    usual = channels(scaling, compact(day, toy.SIZE))
    odd = compact(day.with_columns(year=day["year"] + 30, ask_offset=day["ask_offset"] + 1e9), toy.SIZE)
    expected = usual.clone()
    expected[..., scaling.inputs.index("ask_offset")] = 10
    expected[..., len(scaling.inputs) :] = 0
    assert torch.equal(channels(scaling, Compact(odd.values, odd.venue + 20)), expected)


def test_a_model_file_gives_back_its_card_and_weights():
    card = NetworkCard(PAPER, 289, SCALING)
    model = dump_model(card, card.build(3))
    assert load_model(model)[0] == card
    assert dump_model(*load_model(model)) == model != dump_model(card, card.build(4))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: b"", "damaged"),
        (lambda model: b"not a model at all", "damaged"),
        (lambda model: model[:-100], "damaged"),
        (lambda model: model.replace(b'version\\": 2', b'version\\": 7'), "format 7"),
        (lambda model: model.replace(b"log_gap", b"weather"), "weather"),
    ],
)
def test_a_model_file_that_cannot_be_used_is_refused(damage, message):
    card = NetworkCard(PER_TRADE, 289, SCALING)
    with pytest.raises(InputError, match=message):
        load_model(damage(dump_model(card, card.build(0))))
