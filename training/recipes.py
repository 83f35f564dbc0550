"""Named, typed settings."""

import difflib
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
)

from t2i.config import Sizes
from t2i.errors import UserError

Share = Annotated[float, Field(ge=0, le=1)]
SPEED_SETTINGS = ("compile", "replay")  # a run may resume with others


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `fast` recipe."""

    name: str = "fast"
    seed: NonNegativeInt = 0
    sizes: Sizes = field(default_factory=Sizes)
    guidance: float = 1.5
    examples: tuple[str, ...] = ()  # for sheets and the app; by default, the commonest subjects

    # Frozen networks: DINOv2 for the probe and the teacher; a timm ResNet or EfficientNet for the rest.
    probe_backbone: str = "facebook/dinov2-small"
    teacher: str = "facebook/dinov2-small"
    backbone: str = "timm/efficientnet_b0.ra_in1k"
    detail_backbone: str = "timm/resnet50.a1_in1k"  # judges the crops of 256 px
    probe_photos: PositiveInt = 24  # of each sub-folder

    corpus_words: PositiveInt = 3000  # the commonest get an embedding
    attributes: bool = True  # the colour and number of a scene's subject
    plain_captions: bool = False  # one for each photo, from a beam of 3, unchecked

    # Pseudo pairs for each photo, beside its best caption and two terse ones.
    sampled_captions: NonNegativeInt = 4
    corpus_captions: NonNegativeInt = 5

    # Lengths. Under --minutes, the steps may stop early, and images and epochs only divide the GAN's time.
    seq2seq_steps: PositiveInt = 1500
    damsm_steps: PositiveInt = 1500
    captioner_steps: PositiveInt = 1200
    polish_steps: PositiveInt = 1500
    prior_steps: PositiveInt = 6000
    gan_images: NonNegativeInt = 225_000
    finetune_images: NonNegativeInt = 75_000
    gan_epochs: NonNegativeFloat = 0  # added to the images
    finetune_epochs: NonNegativeFloat = 0
    rehearsals: NonNegativeInt = 0  # pictures that the detectors score, for polishing the prior

    prior_batch: PositiveInt = 1024
    seq2seq_rate: PositiveFloat = 4e-3
    damsm_rate: PositiveFloat = 3e-3
    damsm_clip: PositiveFloat = 1.0

    # The GAN.
    batch: PositiveInt = 16  # over all processes
    learning_rate: PositiveFloat = 6e-4
    betas: tuple[Share, Share] = (0.0, 0.99)
    orthogonal_rate: PositiveFloat = 7e-4
    orthogonal_momentum: Share = 0.8
    orthogonal_decay: NonNegativeFloat = 0.0  # of the weights, as in AdamW
    final_rate: Share = 0.15  # what is left of the learning rates at the end of fine-tuning
    averaged_images: PositiveInt = 2400  # the averaged generator's memory
    last_stage_from: Share = 0.5  # the share of the `gan` step that comes before 256 px
    detail_every: PositiveInt = 1  # steps, from one that trains the 256 px stage to the next
    warm_up_images: NonNegativeInt = 1600  # for a new discriminator alone, after --from
    shift: NonNegativeInt = 2  # the most pixels by which a picture is moved before it is judged
    code_noise: float = 0.15
    weak_share: Share = 0.125  # of each batch, whose code is mostly noise so that words matter
    corpus_share: Share = 0.25  # of each fine-tuning batch, made from corpus sentences
    balance: Share = 0.5  # at 1, the GAN sees the photos of a rare concept as often as those of a common one
    favoured: tuple[str, ...] = ()  # concepts that users will ask for most
    favour: PositiveFloat = 6.0  # how many times as often the GAN sees their photos
    selection: PositiveFloat = 1.0  # how much more often a subject's most typical photo comes than its oddest
    collage_share: Share = 0.1  # of the prior's rows, for scenes: subjects pasted into empty places
    polish: PositiveFloat = 8.0  # how strongly the prior leans towards codes that rehearsed well
    compile: bool = False  # where steps are not replayed
    replay: bool = True  # as CUDA graphs, on one GPU

    # Weights of the generator's losses.
    adversarial_weight: float = 0.5
    matching_weight: float = 8.0
    final_matching_weight: float = 16.0
    thumbnail_weight: float = 2.0  # within the matching loss
    chroma_weight: float = 0.0  # the same, for hues at 64 px
    likeness_weight: float = 0.0  # of the match in the detail backbone's deepest features
    teacher_weight: float = 14.0
    kind_weight: float = 2.0
    shape_weight: float = 0.0  # of a discriminator on the teacher's features, which 0 leaves out
    texture_weight: float = 2.0  # the matching loss on the crops of 256 px
    detail_weight: float = 0.5
    pair_weight: float = 0.25
    vcd_weight: float = 0.5  # λ1
    damsm_weight: float = 0.1  # λ2
    attention_weight: float = 5.0
    divergence_weight: float = 1.0  # of conditioning augmentation

    @property
    def has_teacher(self) -> bool:
        return bool(self.teacher_weight) and self.sizes.has_prior

    @property
    def rehearses(self) -> bool:
        return bool(self.rehearsals) and self.sizes.has_prior

    @property
    def fine_tunes(self) -> bool:
        return bool(self.finetune_images or self.finetune_epochs)


PAPER = Recipe(
    name="paper",
    sizes=Sizes(
        architecture="attngan", text=256, embedding=300, seq2seq=512, summary=512,
        noise=100, grid_code=0, global_code=100,
    ),
    backbone="timm/inception_v3.tv_in1k", corpus_words=30_000, attributes=False, plain_captions=True,
    seq2seq_steps=30_000, seq2seq_rate=1e-3, damsm_steps=100_000, damsm_rate=2e-3, damsm_clip=0.25,
    gan_images=0, finetune_images=0, gan_epochs=50, finetune_epochs=25,
    batch=32, learning_rate=2e-4, betas=(0.5, 0.999), final_rate=1, averaged_images=32_000,
    last_stage_from=0, corpus_share=1, balance=0, teacher_weight=0, damsm_weight=50,
)  # fmt: skip
HDGAN = replace(
    PAPER,
    name="hdgan",
    sizes=replace(
        PAPER.sizes, architecture="hdgan", global_code=128, width=128, residuals=1, discriminator=128
    ),
    damsm_weight=0,
    divergence_weight=4,
)
GAN_CLS = Recipe(
    name="gan-cls",
    sizes=Sizes(architecture="dcgan", noise=100, grid_code=0, global_code=256, width=128, discriminator=64),
    gan_images=0, finetune_images=0, gan_epochs=600,
    batch=64, learning_rate=2e-4, betas=(0.5, 0.999), averaged_images=6400,
    last_stage_from=0, balance=0, teacher_weight=0, vcd_weight=0, damsm_weight=0,
)  # fmt: skip
RECIPES = {recipe.name: recipe for recipe in (Recipe(), PAPER, HDGAN, GAN_CLS)}


def choose(name: str, overrides: Sequence[str] = (), files: Sequence[Path] = ()) -> Recipe:
    """Return a named recipe, changed by TOML files and then by overrides such as `sizes.text=64`."""
    if name not in RECIPES:
        raise UserError(f"There is no recipe called {name}. Choose from: {', '.join(RECIPES)}.")
    settings = asdict(RECIPES[name])
    names = [key for key, _ in _flat(settings)]
    for key, value in [*(item for file in files for item in _flat(_read(file))), *map(_parse, overrides)]:
        if key not in names:
            near = difflib.get_close_matches(key, names) or names
            raise UserError(f"There is no setting called {key}. Choose from: {', '.join(near)}.")
        (settings["sizes"] if "." in key else settings)[key.removeprefix("sizes.")] = value
    try:
        return TypeAdapter(Recipe).validate_python(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"Setting {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


def _flat(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from (
            ((f"{key}.{k}", v) for k, v in value.items()) if isinstance(value, dict) else [(key, value)]
        )


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{file} is not TOML in UTF-8 ({error}). Write lines such as batch = 32.") from None


def _parse(override: str) -> tuple[str, Any]:
    key, _, text = (part.strip() for part in override.partition("="))
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text
