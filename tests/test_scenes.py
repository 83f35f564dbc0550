"""Object detectors, and the concepts and captions of everyday photos."""

import itertools
import json
import shutil
from collections import Counter, defaultdict

import pytest
import torch
from matplotlib import cbook
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_image
from torchvision.models import detection

import t2i
from t2i import reading
from t2i.concepts.detector import Concept, top_concepts
from t2i.concepts.objects import DEFAULT_DETECTOR, FasterRcnn, HubDetector, OpenDetector
from t2i.concepts.scene import SceneDetector
from t2i.text import tokenize
from tests import drawn
from training import cli, collages
from training.evaluation import scene_judge
from training.evaluation.caption_scores import cider
from training.evaluation.report import Evaluation
from training.lexicon import build_vocabulary, scene_dictionary
from training.matchmaking import matches
from training.run_folder import Run
from training.steps import prior
from training.typicality import oddness

OBJECTS = [
    "person",
    "bus",
    "dog",
    "hot dog",
    "orange",
    "cat",
    "sheep",
    "couch",
    "airplane",
    "dining table",
    "cup",
    "car",
]
SENTENCES = [
    "a red bus on a beach", "a blue bus with a dog", "two buses in a field", "a brown dog on a sofa",
    "a man with a puppy", "a white man", "a group of dogs", "a bus in a field",
]  # fmt: skip
CORPUS = [tokenize(sentence) for sentence in SENTENCES * 3]
DICTIONARY = scene_dictionary(OBJECTS, ["beach", "field", "dogs", "airplanes"], CORPUS)


@pytest.mark.parametrize(
    ("sentence", "concepts"),
    [
        ("a guy and a puppy on a sofa", ["person", "dog", "couch"]),
        ("a red double decker bus", ["red subject", "bus"]),
        ("the jet is bright yellow", ["airplane", "yellow subject"]),
        ("a blue sky above a plane", ["airplane"]),
        ("a black and white photo of a dog", ["dog"]),
        ("a white man in a green field", ["person", "field"]),
        ("an orange cat and an orange on a table", ["orange subject", "cat", "orange", "table"]),
        ("orange juice at a bus stop", []),
        ("women eating hot dogs", ["person", "several", "hot dog"]),
        ("a bus with people", ["bus", "person"]),
        ("a sheep", ["sheep"]),
        ("on the beach, a herd of sheep", ["beach", "sheep", "several"]),
    ],
)
def test_colours_and_numbers_go_to_their_things(sentence, concepts):
    assert DICTIONARY.concepts_in(tokenize(sentence)) == concepts


def test_words_that_the_corpus_lacks_stand_for_their_concepts():
    vocabulary = build_vocabulary(DICTIONARY, CORPUS, 100)
    for phrase, concept in DICTIONARY.phrases.items():
        if concept:
            understood = reading.read(phrase, vocabulary, DICTIONARY)
            assert (understood.concepts[0], understood.notes) == (concept, [])
    assert list(DICTIONARY.places) == ["beach", "field"]


def test_a_sentence_that_suits_another_model_says_so(flowers):
    config = flowers.config

    def notes(sentence):
        return " ".join(
            reading.read(sentence, config.vocabulary, config.dictionary, [("scenes", DICTIONARY)]).notes
        )

    assert "The scenes model draws “bus”" in notes("a red bus")
    assert "scenes" not in notes("an orange flower")
    with pytest.raises(t2i.UserError, match="The scenes model draws “airplane”"):
        notes("a jet")


def scene(colour, boxes, ground="green"):
    image = Image.new("RGB", (200, 100), ground)
    for box in boxes:
        ImageDraw.Draw(image).rectangle(box, colour)
    return image


def described(image, *boxes):
    (found,) = SceneDetector(None, None, DICTIONARY).describe(
        [image], [list(itertools.starmap(Concept, boxes))]
    )
    return [concept.name for concept in top_concepts(found, DICTIONARY)]


def test_the_subject_comes_first_with_its_colour_and_number():
    first, second, inner = (10, 10, 90, 90), (110, 20, 180, 80), (20, 20, 80, 80)
    image = scene("red", [first, second])
    assert described(image, ("dog", 0.99, inner), ("bus", 0.9, first)) == ["bus", "dog", "red subject"]
    assert set(described(image, ("bus", 0.9, first), ("bus", 0.9, second))) == {
        "bus",
        "several",
        "red subject",
    }
    assert "several" not in described(image, ("bus", 0.9, first), ("bus", 0.9, inner))
    assert described(image, ("dog", 0.9, first)) == ["dog"]  # the corpus knows no red dog
    assert described(scene("white", [first]), ("person", 0.9, first)) == ["person"]
    assert described(image, ("dog", 0.9, (0, 0, 3, 3)), ("yeti", 1, first)) == []


def test_five_things_are_kept_beside_the_extras():
    boxes = [(name, 0.8 + i / 100, (0, 0, 30, 30)) for i, name in enumerate(OBJECTS[2:])]
    found = described(scene("red", [(10, 10, 90, 90)]), ("bus", 0.8, (10, 10, 90, 90)), *boxes)
    assert found == ["bus", "car", "cup", "table", "airplane", "red subject"]


@pytest.fixture(scope="module")
def flower_photo():
    return Image.fromarray(load_sample_image("flower.jpg"))


def test_the_hub_detector_equals_transformers_own_path():
    from transformers import pipeline

    with cbook.get_sample_data("grace_hopper.jpg") as file:
        photo = Image.open(file).convert("RGB").resize((960, 1125))
    expected = pipeline("object-detection", DEFAULT_DETECTOR, device="cpu")(photo.reduce(3), threshold=0.9)
    person = next(found for found in expected if found["label"] == "person")
    detector = HubDetector(DEFAULT_DETECTOR)
    assert len(detector.classes) == 80  # its labels also list a plate and a window, which it never finds
    (found,) = detector.detect([photo])
    ours = next(concept for concept in found if concept.name == "person")
    assert ours.box == pytest.approx([3 * side for side in person["box"].values()], abs=60)


def test_the_open_detector_and_the_judge_find_a_flower(flower_photo):
    (found,) = OpenDetector(["dog", "flower"]).detect([flower_photo])
    assert {concept.name for concept in found} == {"flower"}
    x0, y0, x1, y1 = max(found, key=lambda concept: concept.score).box
    assert 100 < x0 < 310 < x1 < 520
    assert 30 < y0 < 230 < y1 < 427
    ((name, part),) = scene_judge.first_choices([flower_photo.resize((256, 256))], ["dog", "flower"])
    assert (name, scene_judge.hues([part])) == ("flower", ["orange"])


def test_the_faster_rcnn_adapter_scales_boxes_back(flower_photo, monkeypatch):
    """Random weights, made certain that every box holds class 18."""
    build = detection.fasterrcnn_resnet50_fpn_v2

    def untrained(weights, **options):
        torch.manual_seed(0)
        network = build(rpn_post_nms_top_n_test=8, **options)
        network.roi_heads.box_predictor.cls_score.bias.data[18] = 1e3
        return network

    monkeypatch.setattr(detection, "fasterrcnn_resnet50_fpn_v2", untrained)
    monkeypatch.setattr("t2i.concepts.objects.shrunk", lambda _: flower_photo.resize((480, 320)))
    detector = FasterRcnn()
    small, large = (detector.detect([Image.new("RGB", size)])[0] for size in ((480, 320), (960, 640)))
    assert len(detector.classes) == 80
    assert {concept.name for concept in small} == {"dog"}
    assert [c.box for c in large] == [tuple(2 * side for side in c.box) for c in small]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Drawn buses with ready detections, and a run on them."""
    tmp_path = tmp_path_factory.mktemp("scenes")
    images, notes = [], []
    cases = itertools.product({"beach": "khaki", "field": "green"}.items(), ("red", "blue"), (1, 2), range(2))
    for i, ((place, ground), colour, count, shift) in enumerate(cases):
        boxes = [(55 + shift, 20, 95, 80), (105, 20, 145, 80)][:count]
        (tmp_path / "images" / place).mkdir(parents=True, exist_ok=True)
        name = f"{place}/{colour}-{count}-{i}.png"
        scene(colour, boxes, ground).save(tmp_path / "images" / name)
        images.append({"id": i, "file_name": name, "width": 200, "height": 100})
        notes += [
            {"id": 2 * i + k, "image_id": i, "category_id": 1, "bbox": [x, y, 40, 60]}
            for k, (x, y, *_) in enumerate(boxes)
        ]
    categories = [{"id": i, "name": name} for i, name in enumerate(OBJECTS)]
    (tmp_path / "boxes.json").write_text(
        json.dumps({"images": images, "annotations": notes, "categories": categories})
    )
    (tmp_path / "sentences.txt").write_text("\n".join(SENTENCES * 3))
    command = drawn.command(
        tmp_path, tmp_path / "run", *drawn.BRIEF, "seq2seq_steps=100", "examples=[]", "selection=4"
    )
    assert cli.main([*command, "--detector", f"coco={tmp_path / 'boxes.json'},folders"]) == 0
    return tmp_path


def test_a_scenes_run_from_ready_detections(folder):
    run = Run(folder / "run")
    detected = dict(zip(run.photo_names, run.photo_concepts, strict=True))
    for name, concepts in detected.items():
        place, colour, count, _ = name.replace("/", "-").split("-")
        assert set(concepts) == {"bus", place, f"{colour} subject", *["several"] * (count == "2")}
    for pair in run.read_pairs("pairs.jsonl"):
        named, given = set(run.dictionary.concepts_in(tokenize(pair.text))), set(detected[pair.image])
        assert {"bus"} <= named <= given
        assert pair.source == "corpus" or given & {"bus", "several"} <= named
        assert pair.source not in ("beam", "sampled") or named == given

    model = t2i.load(folder / "run")
    assert str(folder) not in (model.folder / "config.json").read_text()
    assert len(model.generate("two red buses on a beach")) == 1
    caption = model.caption(Image.effect_noise((300, 200), 80))
    assert (caption.text, "found nothing" in caption.note) == ("", True)
    assert model._writer.write(["beach"]).count("beach") == 1
    assert "The flowers model draws “petunia”" in " ".join(model.read("a red petunia").notes)


def test_the_prior_learns_from_subjects_pasted_into_empty_places(folder, tmp_path, monkeypatch):
    run = Run(shutil.copytree(folder / "run", tmp_path / "run"))
    monkeypatch.setattr(collages, "FEWEST_PHOTOS", 4)
    assert collages.collages(run, torch.ones(16)) is None
    run.photo_concepts = [["beach"] if "several" in own else own for own in run.photo_concepts]
    captions, codes = collages.collages(run, torch.ones(16))
    assert {pair.text for pair in captions} == {f"a {c}bus on a beach" for c in ("", "red ", "blue ")}
    assert len(codes.unique(dim=0)) == len(captions) == 8 * collages.COLLAGES_PER_PHOTO

    (run.folder / "checkpoints" / "prior.pt").unlink()
    torch.manual_seed(run.recipe.seed)
    prior.main(run)
    before, after = (path / "run" / "networks" / "prior.safetensors" for path in (folder, tmp_path))
    assert before.read_bytes() != after.read_bytes()

    with_collages = after.read_bytes()
    (run.folder / "checkpoints" / "prior.pt").unlink()
    monkeypatch.setattr(prior, "collages", lambda *_: None)
    torch.manual_seed(run.recipe.seed)
    prior.main(run)
    assert after.read_bytes() != with_collages


def test_going_on_with_a_new_sub_folder_makes_it_a_subject(folder, tmp_path):
    images = shutil.copytree(folder / "images", tmp_path / "images")
    (images / "gnomes").mkdir()
    for seed in range(4):
        drawn.flower(seed=seed).save(images / "gnomes" / f"{seed}.png")
    shutil.copy(folder / "sentences.txt", tmp_path)
    command = drawn.command(tmp_path, tmp_path / "run", *drawn.BRIEF, "examples=[]")
    options = ["--detector", f"coco={folder / 'boxes.json'},folders", "--from", str(folder / "run")]
    assert cli.main([*command, *options]) == 0
    model = t2i.load(tmp_path / "run")
    assert set(model.config.dictionary.places) == {"beach", "field"}
    assert model.caption(drawn.flower(seed=9)).concepts[0].name == "gnome"
    assert model.read("a gnome").concepts == ["gnome"]


def test_evaluate_judges_subjects_colours_places_and_captions(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        (tmp_path / "portrait.jpg").write_bytes(file.read())
    captions = {"portrait.jpg": ["a person with a tie"] * 5}
    evaluation = Evaluation(t2i.load(folder / "run"), [folder / "images", tmp_path], SENTENCES, captions, 4)
    measures = evaluation.subject, evaluation.subject_colour, evaluation.place, evaluation.pseudo_captions
    figures = {figure.measure: figure for measure in measures for figure in measure()}
    assert [figure.samples for figure in figures.values()] == [6, 6, 4, 4, 1, 1, 1, 1]
    assert figures["Place as named"].real_photos == 1
    assert figures["Pseudo captions: concepts named"].value == 1
    assert figures["Pseudo captions: naming one not detected"].value == 0


def test_a_sentence_finds_the_photos_that_its_other_words_suggest():
    dictionary = scene_dictionary(["person", "skis", "pizza", "dog"], [], [])
    lines = ["a man with skis on a snowy slope", "a man eats a tasty pizza", "a dog"] * 100
    lines += ["a man on a snowy slope", "a tasty meal", "a man with a dog"]
    corpus = [tokenize(line) for line in lines]
    vocabulary = build_vocabulary(dictionary, [*corpus, *corpus], 100)
    ids = torch.tensor(vocabulary.encode(corpus))
    named = torch.tensor([dictionary.flags(dictionary.concepts_in(words)) for words in corpus])
    photos = [["person", "skis"], ["person", "pizza"], [], ["dog"], ["pizza", "dog"]]
    torch.manual_seed(0)
    found = defaultdict(Counter)
    for row, photo in matches(ids, named, photos, vocabulary, dictionary, 50 * len(lines)):
        found[lines[row]][photo] += 1
    assert found["a man on a snowy slope"][0] >= 48
    assert found["a tasty meal"][1] + found["a tasty meal"][4] >= 35
    assert set(found["a dog"]) == {3}  # not where the dog is no subject
    assert "a man with a dog" not in found


def test_the_odd_photo_ranks_last():
    torch.manual_seed(0)
    features = torch.cat([-torch.ones(1, 16), 1 + 0.3 * torch.randn(19, 16)])
    ranks = oddness(features)
    assert ranks[0] == ranks.max() == pytest.approx(19 / 20)


def test_the_shipped_model_draws_subjects_that_the_judge_can_name(scenes):
    asked = ["zebra", "giraffe", "pizza", "bus", "boat", "horse"] * 2
    pictures = scenes.generate([f"a {name}" for name in asked], seed=0)
    seen = [name for name, _ in scene_judge.first_choices(pictures, scene_judge.SUBJECTS)]
    assert sum(map(str.__eq__, seen, asked, strict=True)) >= 10


def test_the_shipped_model_reads_everyday_words_and_captions_a_portrait(scenes):
    understood = scenes.read("A guy, puppies and a jet on a sofa with a plate")
    assert (understood.concepts, understood.notes) == (["person", "dog", "airplane", "couch"], [])
    assert "The flowers model draws “petunia”" in " ".join(scenes.read("a purple petunia").notes)
    caption = scenes.caption(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    assert caption.concepts[0].name == "person"
    assert set(scenes.read(caption.text).concepts) == {concept.name for concept in caption.concepts}


def test_cider_is_ten_for_copies_and_zero_for_strangers():
    references = [[tokenize("a red bus on a street")], [tokenize("two dogs play in the park")]]
    assert cider([own[0] for own in references], references) == pytest.approx(10)
    assert cider([own[0] for own in reversed(references)], references) == 0
