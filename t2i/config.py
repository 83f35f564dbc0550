"""What a model folder's config.json holds."""

from dataclasses import dataclass, field
from typing import Any, Literal

from t2i.concepts.dictionary import Dictionary
from t2i.text import Vocabulary

FORMAT_VERSION = 1
GRID = 4  # an image code has a GRID × GRID part and a global part


@dataclass(frozen=True)
class Sizes:
    """The shapes of the networks."""

    architecture: Literal["slim", "attngan", "hdgan", "dcgan"] = "slim"
    image_codes: bool = True  # for the slim one; the others have none
    text: int = 128
    embedding: int = 128
    seq2seq: int = 256
    summary: int = 128  # of concepts or of an image, and the decoders' word embeddings
    noise: int = 64
    style: int = 256
    grid_code: int = 16
    global_code: int = 64
    prior: int = 512
    prior_blocks: int = 4
    prototypes: int = 1024
    clusters: int = 24
    mixture: int = 64  # principal components under each Gaussian mixture
    generator: tuple[int, ...] = (256, 192, 128, 64, 32, 24, 16)  # at 4, 8, ... 256 px

    # For the published architectures, in which `code` is the length of the condition.
    width: int = 48
    residuals: int = 3
    discriminator: int = 96

    @property
    def published(self) -> bool:
        return self.architecture != "slim"

    @property
    def has_prior(self) -> bool:
        return self.image_codes and not self.published

    @property
    def feature(self) -> int:
        """The length of a photo's φ, or 0 for a model that has none."""
        if self.architecture == "dcgan":
            return 8 * self.discriminator * GRID**2
        return self.code if self.has_prior else 0

    @property
    def code(self) -> int:
        return self.grid_code * GRID**2 + self.global_code


@dataclass(frozen=True)
class ProbeConfig:
    backbone: str
    classes: list[str]
    width: int


@dataclass(frozen=True)
class Training:
    """How a model was trained. Minutes and images add up over the runs that it went on from."""

    minutes: float
    images_seen: int
    settings: dict[str, Any]


@dataclass(frozen=True)
class Config:
    recipe: str
    sizes: Sizes
    guidance: float
    examples: list[str]
    backbone: str  # the network behind the image codes
    detectors: list[str]
    probe: ProbeConfig | None
    training: Training
    vocabulary: Vocabulary = field(repr=False)
    dictionary: Dictionary = field(repr=False)
    plain_captions: bool = False
    format_version: int = FORMAT_VERSION
