"""One step of gradient descent. On a GPU all of it, from gathering the batch to Adam, is replayed as a CUDA graph."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import get_ema_multi_avg_fn

from tapelab.bellwether.learning.channels import Compact, Encoder
from tapelab.bellwether.learning.checkpoint import Tensors
from tapelab.bellwether.learning.hardware import training_dtype
from tapelab.bellwether.learning.model_file import NetworkCard
from tapelab.bellwether.learning.networks import Network
from tapelab.bellwether.learning.shards import LabelledWindows

STEPS_BEFORE_CAPTURE = 3  # cuDNN's plans and Adam's state must exist by then


class TrainingStep:
    """Trains `network`, and keeps in `smoothed` a moving average of its weights over about `horizon` steps.

    For a batch of B windows with logits z and labels y, N training windows and λ = decay / √N, a step lowers

        L = (1/B) Σ [log(1 + exp z) − y z] + λ · penalty(θ).

    The gradient's norm is clipped, Adam adds λθ to it for all but the biases, and then θ̄ ← θ̄ + (θ − θ̄) / horizon.
    """

    def __init__(
        self, card: NetworkCard, seed: int, windows: LabelledWindows, train_windows: int, horizon: float
    ) -> None:
        self.windows, self.clip = windows, card.architecture.clip
        self.device = windows.up.device
        self.dtype = training_dtype(self.device)
        self.encoder = Encoder(card.scaling, self.device)
        self.network = card.build(seed).to(self.device)
        self.smoothed = card.build(seed).to(self.device).requires_grad_(False).eval()
        self.weights, self.smoothed_weights = list(self.network.parameters()), list(self.smoothed.parameters())
        self.smooth = get_ema_multi_avg_fn(1 - 1 / horizon)
        self.decay = card.architecture.decay / train_windows**0.5
        groups = [
            {"params": [weight for weight in self.weights if weight.ndim > 1], "weight_decay": self.decay},
            {"params": [bias for bias in self.weights if bias.ndim <= 1]},
        ]
        self.adam = torch.optim.Adam(groups, card.architecture.learning_rate, fused=True, capturable=windows.up.is_cuda)
        # A graph would repeat whichever branches a user's module took while it was captured.
        self.replayed = self.device.type == "cuda" and card.architecture.family != "own"
        self.copies_buffers = card.architecture.family == "own"  # which may learn too, as a batch norm's do
        self.batch_loss = self._batch_loss
        self.steps = 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def compile(self) -> None:
        """Fuse the step's small kernels. It takes some twenty seconds, so it pays only in a long training."""
        torch.compiler.reset()  # a search would soon reach the limit on recompilations
        self.batch_loss = torch.compile(self._batch_loss, dynamic=False, options={"deterministic": True})

    def state(self) -> dict[str, Tensors]:
        moments = {f"adam-{index}": state for index, state in self.adam.state_dict()["state"].items()}
        return {"network": self.network.state_dict(), "smoothed": self.smoothed.state_dict()} | moments

    def restore(self, state: dict[str, Tensors]) -> None:
        self.network.load_state_dict(state["network"])
        self.smoothed.load_state_dict(state["smoothed"])
        moments = {int(name.removeprefix("adam-")): state[name] for name in state if name.startswith("adam-")}
        self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})

    def logits(self, network: Network, batch: LabelledWindows) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16, cache_enabled=False):
            return network(self.encoder.expand(Compact(batch.values, batch.venue), self.dtype)).float()

    def run(self, batches: Tensor) -> None:
        """Take a step for each row of `batches` (steps × batch size), which holds indices into `windows`."""
        for rows in batches:
            if self.replayed:
                self._step_on_gpu(rows)
            else:
                self._step(rows)
            self.steps += 1
        if self.copies_buffers:
            for smoothed, trained in zip(self.smoothed.buffers(), self.network.buffers(), strict=True):
                smoothed.copy_(trained)

    def _batch_loss(self, rows: Tensor) -> Tensor:
        batch = LabelledWindows(*(column.index_select(0, rows) for column in self.windows))
        loss = functional.binary_cross_entropy_with_logits(self.logits(self.network, batch), batch.up.float())
        return loss + self.decay * self.network.penalty()

    def _step(self, rows: Tensor) -> None:
        self.adam.zero_grad()
        self.batch_loss(rows).backward()
        torch.nn.utils.clip_grad_norm_(self.weights, self.clip, foreach=True)
        self.adam.step()
        self.smooth(self.smoothed_weights, self.weights, self.steps)

    def _step_on_gpu(self, rows: Tensor) -> None:
        if self.steps == 0:
            self.rows, self.stream = torch.empty_like(rows), torch.cuda.Stream(self.device)
        self.rows.copy_(rows)
        if self.steps < STEPS_BEFORE_CAPTURE:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self._step(self.rows)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self._step(self.rows)
        self.graph.replay()
