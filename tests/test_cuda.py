"""What only a GPU can show."""

import numpy as np
import pytest
import torch

import t2i
from tests import drawn
from training import cli
from training.gan_batches import Batches
from training.gan_step import Pace
from training.replay import PLAIN_STEPS, Replay
from training.run_folder import Run
from training.steps.gan import new_gan

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_cuda_draws_nearly_what_the_cpu_draws(flowers):
    cpu, cuda = (
        np.asarray(m.generate("a sunflower", seed=0)[0], int) for m in (flowers, t2i.load("flowers", "cuda"))
    )
    assert np.abs(cpu - cuda).mean() < 3


def test_a_step_never_waits_for_the_gpu(trained):
    run = Run(trained)
    gan, batches = new_gan(run), Batches(run, fine_tuning=True).stream(0)
    gan.step(next(batches), Pace())
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = gan.step(next(batches), Pace())
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(loss.is_cuda and loss.isfinite() for loss in losses.values())


def weights(network):
    return torch.cat([p.detach().flatten() for p in network.parameters()])


def test_a_replayed_step_heeds_its_batch_seed_and_pace(trained):
    run = Run(trained)
    gan, batches = new_gan(run), Batches(run, fine_tuning=True).stream(0)
    replay = Replay(gan)
    for detail in [True, False] * (PLAIN_STEPS + 1):
        replay(next(batches), Pace(detail=detail))
    assert len(replay.graphs) == 2

    batch, still, before = next(batches), Pace(rate=0, matching_weight=3), weights(gan.generator)
    found = []
    for step in (replay, gan.step):
        torch.manual_seed(5)
        found.append({name: loss.item() for name, loss in step(batch, still).items()})
    assert found[0] == pytest.approx(found[1], rel=0.02, abs=0.01)
    assert torch.equal(weights(gan.generator), before)

    replay(batch, Pace(averaging=0.25))
    assert not torch.equal(weights(gan.generator), before)
    torch.testing.assert_close(weights(gan.average), before.lerp(weights(gan.generator), 0.25))


@pytest.mark.parametrize("recipe", ["paper", "hdgan", "gan-cls"])
def test_the_published_recipes_train_by_replay(data, tmp_path, recipe):
    command = drawn.command(data, tmp_path, *drawn.SMALL, "gan_images=24", "examples=[]")
    assert cli.main([*command, "--recipe", recipe, "--detector", "colour"]) == 0
    assert Run(tmp_path).progress.images_seen["gan"] == 24
