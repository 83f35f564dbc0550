"""Named, typed settings."""

import difflib
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, TypeAdapter, ValidationError

from t2i.config import Sizes
from t2i.errors import UserError

Share = Annotated[float, Field(ge=0, le=1)]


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
    probe_photos: PositiveInt = 24  # of each sub-folder

    corpus_words: PositiveInt = 3000  # the commonest get an embedding

    # Pseudo pairs for each photo, beside its best caption and two terse ones.
    sampled_captions: NonNegativeInt = 4
    corpus_captions: NonNegativeInt = 5

    # Lengths. Under --minutes, the first four may stop early and time alone ends the last two.
    seq2seq_steps: PositiveInt = 1500
    damsm_steps: PositiveInt = 1500
    captioner_steps: PositiveInt = 1200
    prior_steps: PositiveInt = 6000
    gan_images: PositiveInt = 225_000
    finetune_images: NonNegativeInt = 75_000

    # The GAN.
    batch: PositiveInt = 16
    learning_rate: PositiveFloat = 6e-4
    orthogonal_rate: PositiveFloat = 7e-4
    orthogonal_momentum: Share = 0.8
    last_stage_from: Share = 0.5  # the share of the `gan` step that comes before 256 px
    warm_up_images: NonNegativeInt = 1600  # for a new discriminator alone, after --from
    code_noise: float = 0.15
    weak_share: Share = 0.125  # of each batch, whose code is mostly noise so that words matter
    corpus_share: Share = 0.25  # of each fine-tuning batch, made from corpus sentences
    balance: Share = 0.5  # at 1, the GAN sees the photos of a rare concept as often as those of a common one
    favoured: tuple[str, ...] = ()  # concepts that users will ask for most
    favour: PositiveFloat = 6.0  # how many times as often the GAN sees their photos
    compile: bool = False

    # Weights of the generator's losses.
    matching_weight: float = 8.0
    final_matching_weight: float = 6.0
    thumbnail_weight: float = 2.0  # within the matching loss
    teacher_weight: float = 10.0
    detail_weight: float = 0.5
    pair_weight: float = 0.5
    vcd_weight: float = 0.5
    damsm_weight: float = 0.1
    attention_weight: float = 5.0


RECIPES = {"fast": Recipe()}


def choose(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Return a named recipe, changed by overrides such as `batch=8` or `sizes.text=64`."""
    if name not in RECIPES:
        raise UserError(f"There is no recipe called {name}. Choose from: {', '.join(RECIPES)}.")
    settings = asdict(RECIPES[name])
    names = [key for key in settings if key != "sizes"] + [f"sizes.{k}" for k in settings["sizes"]]
    for override in overrides:
        key, _, text = (part.strip() for part in override.partition("="))
        if key not in names:
            near = difflib.get_close_matches(key, names) or names
            raise UserError(f"There is no setting called {key}. Choose from: {', '.join(near)}.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        (settings["sizes"] if "." in key else settings)[key.removeprefix("sizes.")] = value
    try:
        return TypeAdapter(Recipe).validate_python(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"Setting {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
