import json
import shutil
import signal
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import t2i
from t2i import storage
from t2i.text import MAX_WORDS, tokenize
from tests import drawn
from training import cli, pipeline
from training.captions import Pairs, disagree
from training.gan_batches import Batches
from training.gan_step import Pace
from training.loop import Loop
from training.run_folder import Run
from training.steps import detect
from training.steps.gan import new_gan


def colour_agreement(model):
    """The share of images whose middle is mostly nearer the colour asked for than any other drawn one."""
    palette = np.array([*drawn.PETALS.values(), *drawn.CENTRES.values(), (20, 95, 30)])
    images = model.generate([f"this flower has petals that are {c}" for c in drawn.PETALS], n=4, seed=0)
    middles = np.array(images, float)[:, 64:192:4, 64:192:4, None]
    nearest = np.linalg.norm(middles - palette, axis=-1).argmin(-1)
    return np.mean([(pixels == i // 4).mean() > 0.5 for i, pixels in enumerate(nearest)])


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def test_a_tiny_run_learns_the_colour_asked_for(trained):
    assert colour_agreement(t2i.load(trained / "model")) >= 0.9


def test_a_run_reports_what_it_did(trained):
    assert [line.split(":")[0][-10:] for line in (trained / "skipped.txt").read_text().splitlines()] == [
        "broken.jpg"
    ]
    assert list(trained.glob("samples/*.jpg"))
    assert list(trained.glob("tensorboard/finetune/events*"))
    assert storage.read_config(trained / "model").training.images_seen == 512
    assert list(cli.STEP_HELP) == list(pipeline.STEPS)
    assert Run(trained).progress.done == [s for s in pipeline.STEPS if s not in ("rehearse", "polish")]


def test_the_probe_tags_a_loose_photo_and_an_upload(trained):
    run = Run(trained)
    assert "siam tulip" in run.photo_concepts[run.photo_names.index("loose.PNG")]
    caption = t2i.load(trained).caption(drawn.flower("yellow", "black", "oxeye daisy", seed=77))
    assert {c.name for c in caption.concepts} == {"oxeye daisy", "yellow petals", "black centre"}
    assert "oxeye daisy" in caption.text


def test_pseudo_captions_say_what_was_detected(trained):
    run = Run(trained)
    detected = dict(zip(run.photo_names, run.photo_concepts, strict=True))
    pairs = run.read_pairs("pairs.jsonl")
    assert {pair.source for pair in pairs} == {"beam", "sampled", "terse", "corpus"}
    for pair in pairs:
        named = set(run.dictionary.concepts_in(tokenize(pair.text)))
        assert named <= set(run.dictionary.with_families(detected[pair.image]))
        assert pair.source != "beam" or named == set(detected[pair.image])
    assert any("tulip" in line.text for line in run.read_pairs("sentences.jsonl"))


def test_favoured_photos_are_seen_more_often(trained):
    run = Run(trained)
    run.recipe = replace(run.recipe, favoured=("tulip",), favour=100, batch=32)
    torch.manual_seed(0)
    shown = Batches(run, fine_tuning=False).draw().photo_concepts
    assert shown[:, run.dictionary.index["tulip"]].float().mean() > 0.9


def test_missing_captions_shift_no_other_photos(copy):
    lines = (copy / "pairs.jsonl").read_text().splitlines(keepends=True)
    (copy / "pairs.jsonl").write_text("".join(lines[11:]))
    pairs = Pairs(Run(copy))
    assert not disagree(pairs.photo_concepts[pairs.photos], pairs.concepts).diagonal().any()


def test_worker_processes_make_the_same_batches(trained, monkeypatch):
    batches = Batches(Run(trained), fine_tuning=True)
    alone = next(batches.stream(3))
    monkeypatch.setattr("training.gan_batches.workers", lambda device: 1)
    torch.testing.assert_close(next(batches.stream(3)), alone)


def test_a_step_fit_for_replay_equals_the_plain_one(trained, monkeypatch):
    found = []
    for replay, number in ((False, float), (True, torch.tensor)):
        run = Run(trained)
        monkeypatch.setattr(Run, "replays", replay)
        torch.manual_seed(0)
        gan, batch = new_gan(run), next(Batches(run, fine_tuning=True).stream(0))
        assert (batch.text.mask.shape[1] == MAX_WORDS) == replay
        pace = Pace(rate=number(0.5), matching_weight=number(3.0), averaging=number(0.25))
        found.append((gan.step(batch, pace), gan.average.state_dict()))
    torch.testing.assert_close(*found, rtol=0.03, atol=0.01)


def test_a_run_resumes_with_other_speed_settings(data, tmp_path):
    assert cli.main([*drawn.command(data, tmp_path, "replay=false", "compile=true"), "--plan-only"]) == 0
    assert cli.main([*drawn.command(data, tmp_path), "--plan-only"]) == 0
    assert (Run(tmp_path).recipe.replay, Run(tmp_path).recipe.compile) == (True, False)
    assert cli.main([*drawn.command(data, tmp_path, "seed=1"), "--plan-only"]) == 2


def test_fine_tuning_gives_no_input_both_labels_and_keeps_encoders_frozen(trained):
    batches = Batches(Run(trained), fine_tuning=True)
    assert not any(m.training for net in (batches.text_encoder, batches.prior) for m in net.modules())

    def named(vector, sentences):
        return sentences.concepts[
            torch.cdist(vector.cpu(), batches.encode(sentences.ids).sentence.cpu()).argmin(1)
        ]

    for seed in range(5):
        torch.manual_seed(seed)
        batch = batches.draw()
        shown, usable = batch.photo_concepts.cpu(), batch.has_mismatch.cpu()
        assert not disagree(shown, named(batch.caption, batches.pairs)).diagonal().any()
        assert usable.any()
        assert disagree(shown, named(batch.mismatch, batches.corpus)).diagonal()[usable].all()
        assert torch.equal(batch.concepts[batch.match == 0], batch.named[batch.match == 0])


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA kernels are not deterministic")
def test_a_run_stopped_twice_equals_an_unbroken_one(data, trained, copy, spawn):
    run = Run(copy)
    run.progress.done = run.progress.done[:-2]
    run.save_progress()
    checkpoint = copy / "checkpoints" / "finetune.pt"
    checkpoint.unlink()
    shutil.rmtree(copy / "model")
    eager = "import sys, training.loop as l, training.cli as c; l.CHECKPOINT_SECONDS = 0; sys.exit(c.main())"
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        process = spawn("-c", eager, *drawn.command(data, copy), stderr=subprocess.DEVNULL)
        while process.poll() is None and (checkpoint.exists() and checkpoint.stat().st_mtime_ns) == before:
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.wait() == status
    assert cli.main(drawn.command(data, copy)) == 0
    resumed, unbroken = (load_file(folder / "model" / "generator.safetensors") for folder in (copy, trained))
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)


def test_detection_goes_on_where_it_was_stopped(trained, copy, monkeypatch):
    for name in ("checkpoints/detect.pt", "detections.jsonl", "regions.npy"):
        (copy / name).unlink()
    find, starts = detect.detector(Run(copy)), []

    def stopping(rows):
        starts.append(rows.start)
        if len(starts) == 2:
            signal.raise_signal(signal.SIGINT)
        return find(rows)

    monkeypatch.setattr(detect, "detector", lambda _: stopping)
    with pytest.raises(KeyboardInterrupt):
        detect.main(Run(copy))
    detect.main(Run(copy))
    assert starts == list(range(0, len(Run(copy).photo_names), detect.BATCH))
    for name in ("detections.jsonl", "regions.npy"):
        assert (copy / name).read_bytes() == (trained / name).read_bytes()


def test_new_concepts_join_a_model_and_its_words_stay(data, trained, tmp_path):
    for seed in range(6):
        (tmp_path / "images" / "moon orchid").mkdir(parents=True, exist_ok=True)
        drawn.flower("blue", "black", "moon orchid", seed).save(
            tmp_path / "images" / "moon orchid" / f"{seed}.png"
        )
    short = (
        *drawn.BRIEF,
        'examples=["a moon orchid"]',
        "teacher_weight=1",
        "shape_weight=1",
        "detail_every=2",
        "likeness_weight=1",
    )
    own = ["--from", str(trained), "--images", str(tmp_path / "images")]
    assert cli.main([*drawn.command(data, tmp_path / "run", *short), *own]) == 0
    old, new = t2i.load(trained), t2i.load(tmp_path / "run")
    early, late = (
        torch.load(tmp_path / "run" / "checkpoints" / f"{step}.pt")["discriminator"]
        for step in ("gan", "finetune")
    )
    assert not torch.equal(early["shape.heads.0.logit.weight"], late["shape.heads.0.logit.weight"])
    assert new.read("two moon orchids").concepts == ["moon orchid"]
    assert "moon orchid" in new.caption(drawn.flower("blue", "black", "moon orchid", 50)).text
    assert set(new.config.probe.classes) == {"moon orchid", *old.config.probe.classes}
    before, after = (model.painter.encode([["a", "red", "tulip"]])[0] for model in (old, new))
    torch.testing.assert_close(after, before)


def test_the_supervised_baseline_learns_from_real_pairs_alone_and_says_so(data, tmp_path):
    captions = {path.stem: f"a {path.stem.split('-')[0]} flower" for path in data.glob("images/*/*.png")}
    for stem, caption in captions.items():
        (tmp_path / f"{stem}.txt").write_text(caption)
    command = drawn.command(data, tmp_path / "run", *drawn.BRIEF)
    assert cli.main([*command, "--sentences", str(tmp_path), "--paired"]) == 0
    pairs = Run(tmp_path / "run").read_pairs("pairs.jsonl")
    assert {pair.image.split("/")[1].removesuffix(".png"): pair.text for pair in pairs} == captions
    assert "human captions of them" in (tmp_path / "run" / "model" / "README.md").read_text()


def test_going_on_from_a_model_folder_alone(data, trained, tmp_path):
    origin = shutil.copytree(trained / "model", tmp_path / "origin")
    short = ("gan_images=16", "finetune_images=8", "damsm_steps=20")
    assert cli.main([*drawn.command(data, tmp_path / "run", *short), "--from", str(origin)]) == 0
    model, old = t2i.load(tmp_path / "run"), storage.read_config(origin)
    for name, kept in {"text_encoder": True, "code_basis": True, "generator": False}.items():
        before, after = ((folder / f"{name}.safetensors").read_bytes() for folder in (origin, model.folder))
        assert (before == after) == kept
    assert model.config.vocabulary == old.vocabulary
    assert model.config.training.images_seen == old.training.images_seen + 24
    assert model.config.training.minutes > old.training.minutes
    assert colour_agreement(model) >= 0.9


def test_more_minutes_lengthen_a_run_and_are_kept_to(data, copy):
    minutes = (sum(Run(copy).progress.seconds.values()) + 18) / 60
    assert cli.main([*drawn.command(data, copy), "--minutes", str(minutes)]) == 0
    training = storage.read_config(copy / "model").training
    assert training.images_seen > 512
    assert training.minutes <= minutes


def test_a_loss_that_is_not_finite_keeps_the_last_checkpoint(copy):
    Loop(Run(copy), "trial", {}, 3, np.inf).train(lambda: {"loss": torch.tensor(1.0)})
    with pytest.raises(t2i.UserError, match="not finite"):
        Loop(Run(copy), "trial", {}, 6, np.inf).train(lambda: {"loss": torch.tensor(np.nan)})
    assert Loop(Run(copy), "trial", {}, 6, np.inf).step == 3


def test_a_loss_that_only_some_steps_have_is_checked_too(copy):
    steps = iter([{"loss": torch.tensor(1.0), "detail": torch.tensor(np.nan)}, {"loss": torch.tensor(1.0)}])
    with pytest.raises(t2i.UserError, match="detail loss"):
        Loop(Run(copy), "trial", {}, 2, np.inf).train(lambda: next(steps))


def test_weights_that_are_not_finite_are_never_saved(copy):
    network = torch.nn.Linear(1, 1).requires_grad_(False)
    with pytest.raises(t2i.UserError, match="weight of trial is not finite"):
        Loop(Run(copy), "trial", {"net": network}, 1, np.inf).train(
            lambda: {"loss": network.bias.fill_(np.inf).new_ones(())}
        )
    assert not (copy / "checkpoints" / "trial.pt").exists()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half():
        with storage.atomic(tmp_path / "file") as partial:
            partial.write_text("ne")
            raise OSError("No space left on device")

    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="No space"):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--images", "nowhere"], "no folder"),
        (["--sentences", "nowhere"], "Cannot read"),
        (["--recipe", "slow"], "fast"),
        (["--detector", "color"], "colour"),
        (["--set", "bach=8"], "batch"),
        (["--set", "batch=many"], "integer"),
        (["--set", "batch=0"], "greater"),
        (["--set", 'examples=["xylophone"]', "--from", "flowers"], "xylophone"),
        (["--detector", "colour,objects"], "do not combine"),
        (["--detector", "coco=nowhere.json"], "INSTANCES.json"),
        (["--paired"], "no real pairs"),
        (["--settings", "README.md"], "not TOML"),
        (["--recipe", "paper", "--from", "flowers"], "Leave --recipe out"),
        (["--minutes", "0"], "above 0"),
        (["--from", "nowhere"], "No model"),
        (["--out", "tests"], "other files"),
    ],
)
def test_inputs_are_checked_before_any_work(data, tmp_path, capsys, change, message):
    assert cli.main([*drawn.command(data, tmp_path / "run"), *change]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


def test_a_run_folder_refuses_other_settings_and_a_second_process(data, copy, capsys):
    assert cli.main(drawn.command(data, copy, "batch=8")) == 2
    assert "other batch" in capsys.readouterr().err
    with pipeline.locked(copy):
        assert cli.main(drawn.command(data, copy)) == 2
    assert "Another process" in capsys.readouterr().err


def test_steps_run_alone_and_in_order(data, tmp_path, capsys):
    assert cli.main([*drawn.command(data, tmp_path), "--plan-only"]) == 0
    assert cli.main(["dictionary", str(tmp_path)]) == 2
    assert "needs the prepare step" in capsys.readouterr().err
    assert [cli.main([step, str(tmp_path)]) for step in ("prepare", "dictionary")] == [0, 0]
    assert Run(tmp_path).dictionary.families["siam tulip"] == "tulip"


def test_evaluate_scores_everything_without_the_damsm(data, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    images, notes = [], []
    for i, colour in enumerate(sorted(drawn.PETALS) * 2):
        drawn.flower(colour, seed=200 + i).save(tmp_path / f"{i}.png")
        images.append({"id": i, "file_name": f"{i}.png"})
        notes.append({"id": i, "image_id": i, "caption": f"this flower has petals that are {colour}"})
    (tmp_path / "pairs.json").write_text(json.dumps({"images": images, "annotations": notes}))
    pairs, out = str(tmp_path / "pairs.json"), tmp_path / "figures.json"
    arguments = ["--model", str(trained / "model"), "--images", str(data / "images"), str(tmp_path)]
    assert (
        cli.main(
            [
                "evaluate",
                *arguments,
                "--sentences",
                pairs,
                "--pairs",
                pairs,
                "--samples",
                "20",
                "--out",
                str(out),
            ]
        )
        == 0
    )
    figures = {figure["measure"]: figure for figure in json.loads(out.read_text())}
    assert len(figures) == 9
    assert all(np.isfinite([f["value"], f["real_photos"]]).all() for f in figures.values())
    assert figures["FID"]["value"] > figures["FID"]["real_photos"]
    assert figures["Petal colour as named"]["real_photos"] == 1
    assert figures["R-precision"]["real_photos"] == 1
    assert not (trained / "model" / "image_encoder.safetensors").exists()
