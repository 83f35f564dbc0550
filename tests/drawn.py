"""Drawn flowers, sentences that are not about them, and a recipe small enough for a test."""

import itertools
import math
import random

from PIL import Image, ImageDraw

PETALS = {"red": (215, 20, 25), "yellow": (245, 220, 20), "blue": (30, 70, 230)}
CENTRES = {"white": (250, 250, 250), "black": (10, 10, 10)}
SPECIES = {"oxeye daisy": 11, "siam tulip": 4}  # petals
OTHER_SPECIES = {"moon orchid": 2}
TEMPLATES = (
    "this flower has {} petals and a {} center",
    "the petals of this flower are {} with {} stamens",
    "a {} flower with a {} pistil",
    "this flower is {} in color",
    "this flower has petals that are {}",
)
TINY = (
    "sizes.text=32", "sizes.embedding=32", "sizes.summary=32", "teacher_weight=0",
    "sizes.seq2seq=64", "sizes.noise=8", "sizes.style=32", "sizes.grid_code=6",
    "sizes.global_code=8", "sizes.prior=128", "sizes.prior_blocks=2",
    "sizes.generator=[32, 32, 16, 16, 8, 8, 8]", "seq2seq_steps=250", "damsm_steps=60",
    "prior_steps=400", "prior_batch=256", "adversarial_weight=1", "detail_backbone=timm/resnet18.a1_in1k",

    "captioner_steps=150", "sizes.prototypes=32", "sizes.clusters=3",
    "sizes.mixture=8", "gan_images=480", "finetune_images=32", "batch=4", "last_stage_from=0.9",
    "learning_rate=0.003", "orthogonal_rate=0.005", "probe_photos=8", "warm_up_images=8",
    "weak_share=0.25", "thumbnail_weight=200", "matching_weight=8", "final_matching_weight=6",
    "vcd_weight=0.5", "sampled_captions=2", "corpus_captions=2",
    'examples=["a red flower", "a blue tulip"]',
)  # fmt: skip
BRIEF = (
    "seq2seq_steps=20", "damsm_steps=3", "prior_steps=8", "captioner_steps=8", "gan_images=8",
    "finetune_images=4", "gan_epochs=0", "finetune_epochs=0", "warm_up_images=4",
)  # fmt: skip
SMALL = (*BRIEF, "sizes.width=4", "sizes.discriminator=4", "sizes.residuals=1", "damsm_steps=1")


def flower(petal="red", centre="white", species="oxeye daisy", seed=0, size=(128, 128)):
    draw = random.Random(seed)
    image = Image.new("RGB", size, (20, 80 + draw.randrange(30), 30))
    pen, count = ImageDraw.Draw(image), (SPECIES | OTHER_SPECIES)[species]
    x, y = (side * draw.uniform(0.46, 0.54) for side in size)
    radius, turn = min(size) * draw.uniform(0.36, 0.44), draw.random()
    angles = [i * math.tau / 120 for i in range(120)]
    reach = [radius * (0.82 + 0.18 * math.cos(count * angle + turn)) for angle in angles]
    pen.polygon(
        [(x + r * math.cos(a), y + r * math.sin(a)) for r, a in zip(reach, angles, strict=True)],
        PETALS[petal],
    )
    pen.circle((x, y), radius * 0.25, CENTRES[centre])
    return image


def write(folder):
    for seed, (species, petal, centre, _) in enumerate(itertools.product(SPECIES, PETALS, CENTRES, range(3))):
        (folder / "images" / species).mkdir(parents=True, exist_ok=True)
        flower(petal, centre, species, seed).save(
            folder / "images" / species / f"{petal}-{centre}-{seed}.png"
        )
    flower("blue", "white", "siam tulip", 99).save(folder / "images" / "loose.PNG")
    (folder / "images" / "broken.jpg").write_bytes(b"not a picture")
    (folder / "images" / "._loose.jpg").write_bytes(b"resource fork")
    (folder / "images" / "Thumbs.db").write_bytes(b"thumbnails")
    lines = [t.format(p, c) for t, p, c in itertools.product(TEMPLATES, PETALS, CENTRES)]
    (folder / "sentences.txt").write_text("\n".join([*lines * 2, "{}", ""]))


def command(data, out, *overrides):
    settings = [part for setting in (*TINY, *overrides) for part in ("--set", setting)]
    paths = ["--images", data / "images", "--sentences", data / "sentences.txt", "--out", out]
    return ["run", *map(str, paths), *settings]
