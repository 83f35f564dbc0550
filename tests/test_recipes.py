"""The published recipes, the ablation and several processes."""

import json
import os
import shutil
import socket
import subprocess

import pytest
import torch
from safetensors.torch import load_file

import t2i
from benchmarks.published import PARAMETERS, PublishedGenerator
from t2i.networks.text_encoder import Text
from t2i.painter import new_generator
from t2i.ui import app
from tests import drawn
from tests.test_model import same
from training import ablation, cli
from training.networks.published_critics import published_critics
from training.recipes import RECIPES
from training.run_folder import Run


def count(network):
    return sum(p.numel() for p in network.parameters())


def test_the_paper_recipe_has_the_published_sizes():
    with torch.device("meta"):
        assert count(new_generator(RECIPES["paper"].sizes)) == PARAMETERS
        critics = published_critics(RECIPES["paper"].sizes, 0)
    assert [round(count(critic) / 1e6) for critic in critics] == [13, 43, 161]


@torch.no_grad()
def test_the_frozen_attngan_equals_the_plain_one():
    torch.manual_seed(0)
    plain, ours = PublishedGenerator().eval(), new_generator(RECIPES["paper"].sizes)
    for key, tensor in plain.state_dict().items():
        if "running" in key:
            tensor.uniform_(0.1, 0.5)
    ours.load_state_dict(dict(zip(ours.state_dict(), plain.state_dict().values(), strict=True)))
    ours.freeze()
    text = Text(torch.randn(1, 5, 256), torch.randn(1, 256), torch.ones(1, 5, dtype=bool))
    torch.manual_seed(1)
    expected = plain(text.sentence, text.words)
    torch.manual_seed(1)
    stages = ours(text, torch.randn(1, 100), torch.randn(1, 100), [])
    torch.testing.assert_close([stage.image for stage in stages], expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("recipe", "sides", "tabs"),
    [("paper", [64, 128, 256], 4), ("hdgan", [64, 128, 256], 4), ("gan-cls", [64], 8)],
)
def test_each_recipe_trains_and_opens_in_the_app(data, tmp_path, recipe, sides, tabs):
    assert (
        cli.main(
            [
                *drawn.command(data, tmp_path, *drawn.SMALL),
                "--recipe",
                recipe,
                "--detector",
                "colour",
                "--set",
                "examples=[]",
            ]
        )
        == 0
    )
    model = t2i.load(tmp_path)
    inside = model.explain("a red flower", 3)
    assert [stage.width for stage in inside.stages] == sides
    assert bool(inside.attention) == (recipe == "paper")
    assert same(
        model.generate(["this flower is blue in color", "a red flower"], seed=2)[1], inside.stages[-1]
    )
    assert sum(type(block).__name__ == "Tab" for block in app.build([model]).blocks.values()) == tabs
    assert ("Inception" in (tmp_path / "model" / "README.md").read_text()) == (recipe != "gan-cls")
    with pytest.raises(t2i.UserError, match="Use a fast"):
        model.vary(drawn.flower())
    if recipe == "gan-cls":
        pairs = [next(model.pairs(m, s, 1, 0)) for m in ("prototype", "density") for s in ("text", "image")]
        assert all(pair.text and pair.image.width == 64 for pair in pairs)
        assert len(model.mix_photos(drawn.flower(), drawn.flower("blue"))) == 8


def test_rows_without_gsc_see_no_corpus_sentence(data, tmp_path, monkeypatch):
    monkeypatch.setattr(
        ablation, "scores", lambda model, *_: [ablation.Score(256, 1, model.config.training.images_seen)]
    )
    _, *options = drawn.command(data, tmp_path, *drawn.BRIEF, "examples=[]")
    command = ["ablate", *options, "--detector", "colour", "--prompts", str(data / "sentences.txt")]
    assert cli.main([*command, "--rows", "7"]) == 2
    assert cli.main([*command, "--rows", "6"]) == 0
    assert sorted(path.name for path in tmp_path.glob("*") if path.suffix != ".lock") == ["row6"]
    assert cli.main(command) == 0
    assert cli.main([*command, "--minutes", "5"]) == 2
    runs = [Run(tmp_path / f"row{number}") for number in range(1, 7)]
    assert [run.progress.images_seen for run in runs] == [
        {"gan": first, "finetune": 12 - first} for first in (12, 12, 8, 8, 0, 8)
    ]
    corpus = [any(pair.source == "corpus" for pair in run.read_pairs("pairs.jsonl")) for run in runs]
    assert corpus == [False, False, True, True, True, True]
    for step, rows in {"codes": [6], "pairs": [1, 6], "damsm": [1, 4, 6], "targets": [1, 6]}.items():
        assert [n for n, run in enumerate(runs, 1) if step in run.progress.seconds] == rows
    assert not (runs[5].folder / "model" / "prior.safetensors").exists()
    assert (tmp_path / "table.md").read_text().count("| 12.0 |") == 6
    assert (tmp_path / "sheet.jpg").exists()


def test_the_ablation_scores_each_stage(data, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    scores = ablation.scores(t2i.load(trained), ["a red flower"], 3, data / "images" / "siam tulip")
    assert [score.side for score in scores] == [64, 128, 256]
    assert len({score.fid for score in scores}) == 3


def test_the_leader_borrows_the_threads_of_those_who_wait(spawn):
    count = "print(torch.get_num_threads())"
    script = f"import torch, training.team as team; team.lead(lambda: {count}); {count}"
    process = spawn(
        "-c", script, env={"OMP_NUM_THREADS": "1", "LOCAL_WORLD_SIZE": "2"}, stdout=subprocess.PIPE
    )
    assert process.communicate()[0].split() == [str(min(2, os.cpu_count())), "1"]


WATCHED = """
import sys, torch, training.cli, training.gan_step as g, training.team as team
step, report = g.Gan.step, sys.argv.pop(1)
def watched(self, batch, pace):
    losses = step(self, batch, pace)
    weights = [p.detach().flatten() for n in (self.generator, self.discriminator) for p in n.parameters()]
    torch.save((batch.photos, torch.cat(weights)), f"{report}{team.rank()}.pt")
    return losses
g.Gan.step = watched
sys.exit(training.cli.main())
"""


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two processes need two GPUs, or none")
def test_two_processes_share_a_run_and_one_resumes_it(data, trained, tmp_path, spawn):
    folder = shutil.copytree(trained, tmp_path / "run")
    run = Run(folder)
    run.progress.done = run.progress.done[:-2]
    run.save_progress()
    (folder / "checkpoints" / "finetune.pt").unlink()
    shutil.rmtree(folder / "tensorboard")
    (tmp_path / "watched.py").write_text(WATCHED)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    script = [tmp_path / "watched.py", tmp_path / "rank", *drawn.command(data, folder)]
    process = spawn(*launch, *script, env={"PYTHONPATH": "."}, stderr=subprocess.PIPE)
    said = process.communicate()[1]
    assert process.returncode == 0, said
    assert said.count("The model is in") == len(list(folder.glob("tensorboard/finetune/*"))) == 1
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert len(first[0]) == len(second[0]) == 2
    assert not torch.equal(first[0], second[0])
    assert torch.equal(first[1], second[1])

    before = load_file(folder / "model" / "generator.safetensors")
    minutes = (sum(json.loads((folder / "progress.json").read_text())["seconds"].values()) + 16.5) / 60
    assert cli.main([*drawn.command(data, folder), "--minutes", str(minutes)]) == 0
    assert Run(folder).progress.images_seen["finetune"] > 32
    assert not torch.equal(
        before["mapping.0.weight"], load_file(folder / "model" / "generator.safetensors")["mapping.0.weight"]
    )
