"""A model as one safetensors file: the weights, and in its header a versioned JSON card that says how to use them."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from tapelab.bellwether.attributes import INPUTS
from tapelab.bellwether.learning.architecture import Architecture
from tapelab.bellwether.learning.channels import Scaling
from tapelab.bellwether.learning.flow_network import FlowNetwork
from tapelab.bellwether.learning.networks import GridNetwork, Network, SequenceNetwork, initialise
from tapelab.bellwether.learning.own_network import OwnNetwork
from tapelab.errors import InputError
from tapelab.formats import require_known_format
from tapelab.own.code import Code

VERSION = 2  # 1 had neither own columns nor the family `own`
FAMILIES = {"grid": GridNetwork, "flow": FlowNetwork, "sequence": SequenceNetwork}


@dataclass(frozen=True)
class NetworkCard:
    """All that is needed, beside the weights, to build a network and feed it."""

    architecture: Architecture
    window_size: int
    scaling: Scaling
    code: Code | None = None  # for the family `own`; it is never saved

    def build(self, seed: int) -> Network:
        """An untrained network."""
        if self.architecture.initialiser == "own":
            if self.code is None:
                raise InputError("the model's network is your own module; give it again, with --network")
            return OwnNetwork(self.code, self.window_size, self.scaling, seed)
        network = FAMILIES[self.architecture.family](self.architecture, self.window_size, self.scaling)
        initialise(network, self.architecture.initialiser, seed)
        return network


def dump_model(card: NetworkCard, network: Network) -> bytes:
    fields = {name: value for name, value in asdict(card).items() if name != "code"}
    header = {"card": json.dumps({"version": VERSION, **fields})}
    return safetensors.torch.save(separate_copies(network.state_dict()), header)


def separate_copies(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """On the CPU. safetensors refuses tensors that share memory, as tied weights and a GPU's recurrent layers do."""
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}


def metadata_of(file: bytes) -> dict[str, str]:
    """safetensors reads metadata only from a path. Its format is the header's length in 8 bytes, and then JSON."""
    return json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])["__metadata__"]


def read_card(model: bytes, code: Code | None = None) -> NetworkCard:
    try:
        fields = json.loads(metadata_of(model)["card"], object_hook=_with_tuples)
        require_known_format(fields["version"], VERSION, "the network")
        architecture, scaling = Architecture(**fields["architecture"]), Scaling(**fields["scaling"])
        card = NetworkCard(architecture, fields["window_size"], scaling, code)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the model file is damaged, or is no bellwether network ({error!r})") from error
    if unknown := set(scaling.inputs) - {*INPUTS, *scaling.own}:
        raise InputError(f"the model needs inputs that this tapelab does not make: {', '.join(sorted(unknown))}")
    return card


def load_model(model: bytes, code: Code | None = None) -> tuple[NetworkCard, Network]:
    card = read_card(model, code)
    network = card.build(seed=0)
    try:
        network.load_state_dict(safetensors.torch.load(model))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"the model file is damaged: {error}") from error
    if isinstance(network, OwnNetwork):
        network.require_windows_kept_apart()  # first weights of zero would have hidden it
    return card, network.eval()


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
