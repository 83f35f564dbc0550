"""Detectors by name."""

from collections.abc import Sequence
from pathlib import Path

from t2i import storage
from t2i.concepts.colour import ColourDetector
from t2i.concepts.detector import Combined, Detector
from t2i.concepts.dictionary import Dictionary
from t2i.concepts.objects import DEFAULT_DETECTOR, LEAST_SCORE, FasterRcnn, HubDetector, OpenDetector
from t2i.concepts.probe import FolderProbe
from t2i.concepts.scene import SceneDetector
from t2i.config import ProbeConfig

OBJECT_DETECTORS = ("objects", "faster-rcnn", "open", "coco")
DETECTORS = ("colour", "folders", *OBJECT_DETECTORS)


def object_detector(names: Sequence[str]) -> tuple[str, str]:
    """Return the kind of the object detector among `names` and what follows its "=". Either may be ""."""
    split = (name.partition("=") for name in names)
    return next(((kind, value) for kind, _, value in split if kind in OBJECT_DETECTORS), ("", ""))


def load_objects(kind: str, value: str, classes: Sequence[str] = (), least: float = LEAST_SCORE) -> Detector:
    """Ready COCO detections are for training photos alone, so uploads get the default detector."""
    if kind == "open":
        return OpenDetector(classes)
    return (
        FasterRcnn(least)
        if kind == "faster-rcnn"
        else HubDetector((kind == "objects" and value) or DEFAULT_DETECTOR, least)
    )


def load_detector(
    names: Sequence[str], config: ProbeConfig | None, folder: Path, dictionary: Dictionary,
    least: float = LEAST_SCORE,
) -> Detector:  # fmt: skip
    """Combine the named detectors. `folder` holds the probe's weights; `least` is a box's lowest score."""
    probe = None
    if "folders" in names and config:
        probe = storage.read_weights(
            folder, "probe", FolderProbe(config.backbone, config.classes, config.width)
        )
    kind, value = object_detector(names)
    if kind:
        return SceneDetector(load_objects(kind, value, dictionary.objects, least), probe, dictionary)
    detectors: list[Detector] = [probe] if probe else []
    return Combined(detectors + [ColourDetector()] * ("colour" in names))
