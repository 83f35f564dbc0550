"""Detectors by name."""

from collections.abc import Sequence
from pathlib import Path

from t2i import storage
from t2i.concepts.colour import ColourDetector
from t2i.concepts.detector import Combined, Detector
from t2i.concepts.probe import FolderProbe
from t2i.config import ProbeConfig

DETECTORS = ("colour", "folders")


def load_detector(names: Sequence[str], probe: ProbeConfig | None, folder: Path) -> Detector:
    """Combine the named detectors. `folder` holds the weights of those that were trained."""
    detectors: list[Detector] = [ColourDetector()] if "colour" in names else []
    if "folders" in names and probe:
        empty = FolderProbe(probe.backbone, probe.classes, probe.width)
        detectors.insert(0, storage.read_weights(folder, "probe", empty))
    return Combined(detectors)
