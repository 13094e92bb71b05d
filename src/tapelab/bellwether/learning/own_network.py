"""A user's torch module, as a network of the family `own`."""

from collections.abc import Iterator
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from tapelab.bellwether.learning.channels import Scaling
from tapelab.bellwether.learning.networks import Layer, Network, count_parameters
from tapelab.errors import InputError
from tapelab.own.code import Code

TRIED_WINDOWS = 5
TOLERANCE = 1e-3  # of a logit, which rounding moves a little with the size of its batch


class OwnNetwork(Network):
    """`code(window_size, channels)` makes the module, where `channels` is a list of names.

    The module takes float32 windows × trades × channels, and gives the logit of a rise after each window.
    """

    def __init__(self, code: Code, window_size: int, scaling: Scaling, seed: int) -> None:
        super().__init__()
        self.code, self.shape = code, (window_size, scaling.channels)
        channels = [*scaling.inputs, *(f"venue_{venue}" for venue in scaling.venues)]
        make = code.load()
        if isinstance(make, nn.Module):
            raise InputError(
                f"--network: give the class or function that makes {code.name}, and not a module that is made "
                "already, since each training needs new weights"
            )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            with code.blamed("when it was called with (window_size, channels)"):
                self.module = make(window_size, channels)
            if not isinstance(self.module, nn.Module) or not list(self.module.parameters()):
                raise InputError(f"--network: {code.name} must make a torch.nn.Module that has weights to train")
            self.require_windows_kept_apart()  # which also gives lazy layers their weights

    def forward(self, windows: Tensor) -> Tensor:
        # cuDNN has no gradient of a recurrent layer outside training, and influence needs one.
        without_cudnn = torch.backends.cudnn.flags(enabled=False) if windows.requires_grad else nullcontext()
        with (
            self.code.blamed("on a batch of windows"),
            torch.autocast(windows.device.type, enabled=False),
            without_cudnn,
        ):
            logits = self.module(windows[..., : self.shape[1]].to(torch.float32, copy=True))
        if not isinstance(logits, Tensor) or logits.shape not in [(len(windows),), (len(windows), 1)]:
            returned = f"the shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
            raise InputError(
                f"--network: {self.code.name} returned {returned} for {len(windows)} windows; return a logit for each"
            )
        return logits.flatten()

    @torch.no_grad()
    def require_windows_kept_apart(self) -> None:
        """Consecutive windows are scored in one batch, and a window's label is made of the next one's prices."""
        windows = torch.randn(TRIED_WINDOWS, *self.shape, generator=torch.Generator().manual_seed(0))
        self.eval()
        together, alone = self(windows), torch.cat([self(window) for window in windows.split(1)])
        self.train()
        if not torch.allclose(together, alone, TOLERANCE, TOLERANCE, equal_nan=True):
            raise InputError(
                f"--network: {self.code.name} gives a window another logit alone than in a batch, and so could see "
                "later windows. Outside training, it may neither mix along the first dimension (use batch_first=True) "
                "nor draw random numbers"
            )

    def layers(self) -> Iterator[Layer]:
        yield Layer("own module", self.code.name, (1,), count_parameters(self))
