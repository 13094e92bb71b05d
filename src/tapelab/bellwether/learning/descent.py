"""One step of gradient descent. On a GPU all of it, from gathering the batch to Adam, is replayed as a CUDA graph."""

import torch
from torch import Tensor
from torch.nn import functional

from tapelab.bellwether.learning.channels import Compact, Encoder
from tapelab.bellwether.learning.hardware import training_dtype
from tapelab.bellwether.learning.networks import Network
from tapelab.bellwether.learning.shards import Labelled

STEPS_BEFORE_CAPTURE = 3  # cuDNN's plans and Adam's state must exist by then


class Descent:
    def __init__(
        self, network: Network, encoder: Encoder, optimizer: torch.optim.Optimizer, clip: float, windows: Labelled
    ) -> None:
        self.network, self.encoder, self.optimizer = network, encoder, optimizer
        self.clip, self.windows = clip, windows
        self.weights = list(network.parameters())
        self.device = windows.up.device
        self.dtype = training_dtype(self.device)
        self.batch_loss = self._batch_loss
        self.steps = 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def compile(self) -> None:
        """Fuse the step's small kernels. It takes some twenty seconds, so it pays only in a long training."""
        torch.compiler.reset()  # a search would soon reach the limit on recompilations
        self.batch_loss = torch.compile(self._batch_loss, dynamic=False, options={"deterministic": True})

    def logits(self, batch: Labelled) -> tuple[Tensor, Tensor | float]:
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16, cache_enabled=False):
            logits, penalty = self.network.penalised(self.encoder.expand(Compact(*batch[:2]), self.dtype))
        return logits.float(), penalty

    def run(self, batches: Tensor) -> None:
        """Take a step for each row of `batches`, which names rows of `windows`."""
        for rows in batches:
            if self.device.type == "cuda":
                self._step_on_gpu(rows)
            else:
                self._step(rows)
            self.steps += 1

    def _batch_loss(self, rows: Tensor) -> Tensor:
        batch = Labelled(*(column.index_select(0, rows) for column in self.windows))
        logits, penalty = self.logits(batch)
        return functional.binary_cross_entropy_with_logits(logits, batch.up.float()) + penalty

    def _step(self, rows: Tensor) -> None:
        self.optimizer.zero_grad()
        self.batch_loss(rows).backward()
        torch.nn.utils.clip_grad_norm_(self.weights, self.clip, foreach=True)
        self.optimizer.step()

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
