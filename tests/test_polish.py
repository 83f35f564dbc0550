"""Rehearsals, and the prior that leans towards the good ones."""

import shutil
from dataclasses import replace

import pytest
import torch

import t2i
from t2i import storage
from t2i.config import Sizes
from t2i.networks.prior import Prior
from tests import drawn
from training import cli
from training.run_folder import Run
from training.steps import polish
from training.steps.rehearse import Rehearsals

SETTINGS = {"rehearsals": 128, "polish_steps": 150}


@pytest.fixture(scope="module")
def polished(data, trained, tmp_path_factory):
    run = Run(shutil.copytree(trained, tmp_path_factory.mktemp("polished") / "run"))
    storage.write_json(run.folder / "run.json", replace(run.plan, recipe=replace(run.recipe, **SETTINGS)))
    run.progress.done.remove("export")
    run.save_progress()
    assert cli.main(drawn.command(data, run.folder, *(f"{k}={v}" for k, v in SETTINGS.items()))) == 0
    return run.folder


def test_leaning_moves_a_gaussian_by_the_slope_of_its_odds():
    prior = Prior(Sizes(prior=16, prior_blocks=1), concepts=1).requires_grad_(False)
    prior.output.weight.zero_()
    prior.output.bias.zero_()
    point, uphill = torch.zeros(2, 1, Sizes().code)
    uphill[0, :2] = torch.tensor([0.5, -1])
    for time in (torch.arange(200)[:, None] + 0.5) / 200:
        point = point + polish.leaning(prior, point, time, torch.zeros(1, 16), uphill) / 200
    torch.testing.assert_close(point, uphill, atol=0.02, rtol=0)


def test_rehearsals_hold_what_the_detectors_saw(polished):
    run = Run(polished)
    rehearsals = Rehearsals.of(run)
    assert rehearsals.count == 32
    assert rehearsals.named.any(1).all()
    colours = [run.dictionary.index[f"{colour} petals"] for colour in drawn.PETALS]
    asked, seen = rehearsals.named[:, colours], rehearsals.scores.mean(1)[:, colours]
    assert (asked.argmax(1) == seen.argmax(1)).float().mean() > 0.8


def test_the_model_gets_the_polished_prior(polished):
    exported = (polished / "model" / "prior.safetensors").read_bytes()
    assert exported == (polished / "networks" / "polished_prior.safetensors").read_bytes()
    assert exported != (polished / "networks" / "prior.safetensors").read_bytes()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_prior_leans_towards_what_scored_well(polished, trained, tmp_path, monkeypatch, sign):
    run = Run(shutil.copytree(polished, tmp_path / "run"))
    (run.folder / "checkpoints" / "polish.pt").unlink()
    rehearsals, painter = Rehearsals.of(run), t2i.load(trained).painter
    spread = rehearsals.codes.float() - rehearsals.codes.float().mean(1, keepdim=True)
    axis = sign * torch.linalg.svd(spread.flatten(0, 1)).Vh[0]
    rehearsals.scores[:] = (spread @ axis).sigmoid()[..., None]
    monkeypatch.setattr(Rehearsals, "of", lambda _: rehearsals)
    torch.manual_seed(0)
    polish.main(run)

    before, after = (
        replace(painter, prior=run.frozen(name, run.new_prior()))
        .imagine([["a", "red", "flower"], ["a", "blue", "flower"]] * 64, range(128), 1)[1]
        .cpu()
        @ axis
        for name in ("prior", "polished_prior")
    )
    assert after.mean() - before.mean() > 0.3 * before.std()


def test_merit_tells_sure_from_very_sure():
    none, unsure, sure, very_sure, certain = polish.merit(
        torch.tensor([0, 0.5, 0.97, 0.999, 1]).half().float()
    )
    assert (none, certain) == (0, pytest.approx(1))
    assert very_sure - sure > (sure - unsure) / 2 > 0


def test_a_colour_counts_more_than_its_subject(scenes):
    dictionary = scenes.config.dictionary
    worths = dict(zip(dictionary.concepts, polish.worths(dictionary), strict=True))
    assert worths["yellow subject"] > worths["car"] == worths["orange"]


def test_a_run_without_rehearsals_says_so(trained, capsys):
    assert cli.main(["polish", str(trained)]) != 0
    assert "rehearsals" in capsys.readouterr().err
