"""Subjects pasted into places where no photo shows them. Only the prior sees these, and only as codes."""

import random
from collections import Counter, defaultdict
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from t2i.concepts.captions import caption_writer
from t2i.concepts.grammar import SEVERAL
from t2i.devices import autocast
from t2i.networks.backbone import Backbone
from t2i.networks.code_basis import CodeBasis, describe
from training.console import batches
from training.networks.teacher import Teacher
from training.run_folder import Pair, Run
from training.views import STORED_SIZE, VIEWS, load_views

SIDE, PATCHES = 128, 14
FEWEST_PHOTOS, MOST_PHOTOS = 10, 60  # of a subject that can be cut out
AREAS = 0.12, 0.7  # of its box in the photo
MARGIN = 0.01  # a box nearer to the photo's edge holds only a part of its subject
SIZES = 0.58, 0.8  # of its longer side in the collage
ENOUGH_PHOTOS = 20  # a subject and place with this many get half as many collages
COLLAGES_PER_PHOTO = 8  # that is cut out


class Subject(NamedTuple):
    photo: int
    box: Tensor  # x0, y0, x1, y1, from 0 to 1


def whole_subjects(run: Run, weights: Tensor) -> dict[str, list[Subject]]:
    """Return the photos that show one object alone and whole; of many, those with the most weight."""
    found, objects = defaultdict(list), {*run.dictionary.objects, SEVERAL}
    for photo, record in enumerate(run.read_lines("detections.jsonl")):
        things = [c for c in record["concepts"] if c["name"] in objects]
        if len(things) == 1 and things[0]["box"]:
            box = torch.tensor(things[0]["box"]) / STORED_SIZE
            inside = ((box > MARGIN) & (box < 1 - MARGIN)).all()
            if inside and AREAS[0] < (box[2:] - box[:2]).prod() < AREAS[1]:
                found[things[0]["name"]].append(Subject(photo, box))
    return {
        name: sorted(own, key=lambda subject: -weights[subject.photo])[:MOST_PHOTOS]
        for name, own in found.items()
        if len(own) >= FEWEST_PHOTOS
    }


def outline(patches: Tensor, box: Tensor) -> Tensor:
    """Return (y, x): how far each patch (feature, y, x) is more like the box's subject than its outside."""
    centres = (torch.arange(patches.shape[1]) + 0.5) / patches.shape[1]
    x, y = ((centres > box[axis] - MARGIN) & (centres < box[axis + 2] + MARGIN) for axis in (0, 1))
    within, unit = (y[:, None] & x).flatten(), F.normalize(patches.flatten(1).T)
    if within.all():
        return torch.ones(patches.shape[1:])
    outside = (unit @ unit[~within].T).amax(1)
    core = outside <= outside[within].quantile(0.3)
    subject = unit @ F.normalize(unit[core & within].mean(0), dim=0)
    return (torch.sigmoid(12 * (subject - outside)) * within).view(patches.shape[1:])


def cut_out(image: Tensor, patches: Tensor, box: Tensor) -> Tensor:
    """Return what lies in the box, with its opacity as a fourth channel."""
    opacity = F.interpolate(outline(patches, box)[None, None], SIDE, mode="bicubic")[0]
    x0, y0, x1, y1 = (box * SIDE).round().int().tolist()
    return torch.cat([image, (4 * opacity - 0.7).clamp(0, 1)])[:, y0:y1, x0:x1]


def paste(cut: Tensor, background: Tensor, draw: random.Random) -> Tensor:
    """Stand a cut-out somewhere on the lower part of the background."""
    scale = draw.uniform(*SIZES) * SIDE / max(cut.shape[1:])
    cut = F.interpolate(cut[None], scale_factor=scale, mode="bilinear", antialias=True)[0]
    height, width = cut.shape[1:]
    top = round(draw.uniform(0.8, 0.97) * SIDE) - height
    left = round(draw.uniform(0.15, 0.85) * (SIDE - width))
    layer = F.pad(
        cut.flip(2) if draw.random() < 0.5 else cut, (left, SIDE - left - width, top, SIDE - top - height)
    )
    return torch.lerp(background, layer[:3], layer[3:])


def small_views(run: Run, photos: list[int], views: list[int]) -> Tensor:
    return F.avg_pool2d(load_views(run.photos, torch.tensor(photos), torch.tensor(views)), 256 // SIDE)


@torch.no_grad()
def collages(run: Run, weights: Tensor) -> tuple[list[Pair], Tensor] | None:
    """Return captions and their codes, if the photos have whole subjects and empty places."""
    dictionary, draw, empty = run.dictionary, random.Random(run.recipe.seed), defaultdict(list)
    for photo, concepts in enumerate(run.photo_concepts):
        if len(concepts) == 1 and concepts[0] in dictionary.places:
            empty[concepts[0]].append(photo)
    if not empty or not (subjects := whole_subjects(run, weights)):
        return None

    teacher, cuts = Teacher(run.recipe.probe_backbone, run.device), {}
    chosen = [subject for own in subjects.values() for subject in own]
    for rows in batches(len(chosen), 16, "cut-outs"):
        images = small_views(run, [subject.photo for subject in chosen[rows]], [0] * len(chosen[rows]))
        features = teacher(images.to(run.device), PATCHES)[1][-1].cpu()
        for (photo, box), image, patches in zip(chosen[rows], images, features, strict=True):
            cuts[photo] = cut_out(image, patches, box)

    seen = Counter((concepts[0], concept) for concepts in run.photo_concepts for concept in concepts)
    cases = [(name, place) for name in subjects for place in empty]
    odds = [len(subjects[name]) / (1 + seen[name, place] / ENOUGH_PHOTOS) for name, place in cases]
    wanted = draw.choices(cases, odds, k=COLLAGES_PER_PHOTO * len(chosen))

    backbone = Backbone(run.recipe.backbone).to(run.device)
    basis = run.frozen("code_basis", CodeBasis(backbone.channels, run.recipe.sizes))
    writer = caption_writer(run.frozen("seq2seq", run.new_seq2seq()), run.vocabulary, dictionary, plain=False)
    captions, codes = [], []
    for rows in batches(len(wanted), 16, "collages"):
        pasted = []
        for name, place in wanted[rows]:
            photo = draw.choice(subjects[name]).photo
            (background,) = small_views(run, [draw.choice(empty[place])], [draw.randrange(VIEWS)])
            pasted.append(paste(cuts[photo], background, draw))
            colour = [c for c in run.photo_concepts[photo] if dictionary.main_colours([c])]
            words = writer.terse([name, *colour[: draw.randint(0, 1)], place])
            captions.append(Pair(" ".join(words), "terse"))
        images = torch.stack(pasted).to(run.device)
        with autocast(run.device):
            features = backbone(images)
        codes.append(basis(describe(images, features)))
    return captions, torch.cat(codes)
