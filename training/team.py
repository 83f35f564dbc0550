"""Several processes on one run, as torchrun starts them. The first leads: it alone writes."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed

LONGEST_WAIT = timedelta(days=7)  # the others wait while the leader prepares


def rank() -> int:
    return distributed.get_rank() if size() > 1 else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


@contextmanager
def joined() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if cuda := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo", timeout=LONGEST_WAIT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def largest(*values: float) -> list[float]:
    """Return the largest of each value over the processes. It runs on the CPU, so no GPU is waited for."""
    tensor = torch.tensor(values, dtype=torch.float64)
    if size() > 1:
        distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
    return tensor.tolist()


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the processes."""
    if size() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors]) / size()
        distributed.all_reduce(flat)
        for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))


@contextmanager
def _spare_threads() -> Iterator[None]:
    """Borrow the threads of this machine's waiting processes. torchrun gives each only one."""
    own = torch.get_num_threads()
    pooled = min(own * int(os.environ.get("LOCAL_WORLD_SIZE", 1)), os.cpu_count() or 1)
    if pooled <= own:
        yield
        return
    torch.set_num_threads(pooled)
    try:
        yield
    finally:
        torch.set_num_threads(own)


def lead(work: Callable[[], object]) -> None:
    """The leader works while the others wait. If it fails, it says why and they end in silence."""
    failed = False
    try:
        if rank() == 0:
            failed = True
            with _spare_threads():
                work()
            failed = False
    finally:
        if largest(failed)[0] and rank() > 0:
            raise SystemExit(2)
