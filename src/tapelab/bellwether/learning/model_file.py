"""A model as one safetensors file: the weights, and in its header a versioned JSON card that says how to use them."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import safetensors.torch
from safetensors import SafetensorError

from tapelab.bellwether.attributes import INPUTS
from tapelab.bellwether.learning.architecture import Architecture
from tapelab.bellwether.learning.channels import Scaling
from tapelab.bellwether.learning.flow_network import FlowNetwork
from tapelab.bellwether.learning.networks import GridNetwork, Network, SequenceNetwork, initialise
from tapelab.errors import InputError
from tapelab.formats import require_known_format

VERSION = 1
FAMILIES = {"grid": GridNetwork, "flow": FlowNetwork, "sequence": SequenceNetwork}


@dataclass(frozen=True)
class NetworkCard:
    """All that is needed, beside the weights, to build a network and feed it."""

    architecture: Architecture
    window_size: int
    scaling: Scaling

    def build(self, seed: int) -> Network:
        """An untrained network."""
        network = FAMILIES[self.architecture.family](self.architecture, self.window_size, self.scaling)
        initialise(network, self.architecture.initialiser, seed)
        return network


def dump_model(card: NetworkCard, network: Network) -> bytes:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    return safetensors.torch.save(weights, {"card": json.dumps({"version": VERSION, **asdict(card)})})


def metadata_of(file: bytes) -> dict[str, str]:
    """safetensors reads metadata only from a path. Its format is the header's length in 8 bytes, and then JSON."""
    return json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])["__metadata__"]


def read_card(model: bytes) -> NetworkCard:
    try:
        fields = json.loads(metadata_of(model)["card"], object_hook=_with_tuples)
        require_known_format(fields["version"], VERSION, "the network")
        card = NetworkCard(Architecture(**fields["architecture"]), fields["window_size"], Scaling(**fields["scaling"]))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the model file is damaged, or is no bellwether network ({error!r})") from error
    if unknown := set(card.scaling.inputs) - set(INPUTS):
        raise InputError(f"the model needs inputs that this tapelab does not make: {', '.join(sorted(unknown))}")
    return card


def load_model(model: bytes) -> tuple[NetworkCard, Network]:
    card = read_card(model)
    network = card.build(seed=0)
    try:
        network.load_state_dict(safetensors.torch.load(model))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"the model file is damaged: {error}") from error
    return card, network.eval()


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
