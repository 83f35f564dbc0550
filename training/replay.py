"""A GAN step is thousands of small kernels. A CUDA graph starts them at once, not one by one from Python."""

from collections import Counter
from dataclasses import replace

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from training.gan_batches import Batch
from training.gan_step import Gan, Pace
from training.loop import Losses

PLAIN_STEPS = 2  # of each kind before it is recorded, in which optimisers and libraries set themselves up
DIALS = ("rate", "matching_weight", "averaging")


class Replay:
    """Stands in for `Gan.step`. All batches must have one shape, and the GAN must load no state after it."""

    def __init__(self, gan: Gan) -> None:
        self.gan, self.stream, self.pool = gan, torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self.dials = {name: torch.zeros((), device=gan.device) for name in DIALS}
        self.batch: Batch | None = None
        self.taken = Counter[tuple[bool, bool]]()
        self.graphs: dict[tuple[bool, bool], tuple[torch.cuda.CUDAGraph, Losses]] = {}

    def __call__(self, batch: Batch, pace: Pace) -> Losses:
        self.batch = self.batch or tree_map_only(Tensor, torch.empty_like, batch)
        for held, new in zip(tree_leaves(self.batch), tree_leaves(batch), strict=True):
            if held is not None:
                held.copy_(new)
        for name, dial in self.dials.items():
            dial.fill_(getattr(pace, name))
        kind = pace.last_stage and pace.detail, pace.warming_up
        self.taken[kind] += 1
        if self.taken[kind] <= PLAIN_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                losses = self._step(pace)
            torch.cuda.current_stream().wait_stream(self.stream)
        else:
            if kind not in self.graphs:
                graph = torch.cuda.CUDAGraph()
                # The loader's thread pins memory meanwhile, which the default mode forbids.
                with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                    self.graphs[kind] = graph, self._step(pace)
            graph, losses = self.graphs[kind]
            graph.replay()
        return {name: loss.clone() for name, loss in losses.items()}

    def _step(self, pace: Pace) -> Losses:
        assert self.batch
        optimisers = self.gan.optimisers.values()
        for optimiser in optimisers:
            optimiser.param_groups[0]["capturable"] = torch.cuda.is_current_stream_capturing()
        losses = self.gan.step(self.batch, replace(pace, **self.dials))  # type: ignore[arg-type]
        for optimiser in optimisers:  # checkpoints stay as any device writes them
            optimiser.param_groups[0].update(lr=optimiser.defaults["lr"], capturable=False)
        return {name: loss.detach() for name, loss in losses.items()}
