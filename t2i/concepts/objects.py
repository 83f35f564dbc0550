"""Pretrained object detectors. Each gives every box that it is sure of."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image
lazy from torchvision.models import detection
lazy from torchvision.models.detection import FasterRCNN_ResNet50_FPN_V2_Weights as Weights
lazy from torchvision.ops import box_convert, nms
lazy from torchvision.transforms.functional import to_tensor
lazy from transformers import (
    AutoImageProcessor,
    AutoModelForObjectDetection,
    OwlViTForObjectDetection,
    OwlViTProcessor,
)

from t2i import hub
from t2i.concepts.detector import Concept
from t2i.devices import autocast, best_device
from t2i.errors import UserError
from t2i.networks.backbone import fold_batch_norms

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
OPEN_DETECTOR = "google/owlvit-base-patch32"
SHORT_SIDE, LONG_SIDE = 320, 640
LEAST_SCORE, LEAST_OPEN_SCORE = 0.8, 0.15  # OWL-ViT's scores run low
PURPOSE = "Finding a photo's objects"
NO_CLASS = ("N/A", "__background__")
# Detectors trained on COCO may list these, but COCO has no box of any, so none is ever found.
COCO_CLASSES = 91
UNLABELLED = "street sign,hat,shoe,eye glasses,plate,mirror,window,desk,door,blender,hair brush".split(",")


def shrunk(image: Image.Image) -> Image.Image:
    scale = min(1, SHORT_SIDE / min(image.size), LONG_SIDE / max(image.size))
    size = [max(32, round(side * scale)) for side in image.size]
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)


def concepts(
    found: dict[str, Any], names: Any, least: float, scale: Sequence[float] = (1, 1)
) -> list[Concept]:
    """Take one image's scores, labels and boxes, as torchvision and transformers both give them."""
    boxes = found["boxes"].cpu() * torch.tensor([*scale, *scale])
    return [
        Concept(names[label], score, tuple(box))
        for score, label, box in zip(
            *(x.tolist() for x in (found["scores"], found["labels"], boxes)), strict=True
        )
        if score >= least and names[label] not in NO_CLASS
    ]


class HubDetector:
    """Any object detector that transformers itself has the code for."""

    def __init__(self, name: str, least: float = LEAST_SCORE) -> None:
        self.name, self.least = name, least

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        folder = hub.fetch(self.name, PURPOSE)
        try:
            network = hub.pretrained(AutoModelForObjectDetection, self.name, PURPOSE)
            processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        except ValueError, OSError:
            raise UserError(
                f"{self.name} is no object detector. Give one such as {DEFAULT_DETECTOR}."
            ) from None
        fold_batch_norms(network)
        return network.to(best_device(), memory_format=torch.channels_last), processor

    @property
    def classes(self) -> list[str]:
        names = self._loaded[0].config.id2label.values()
        absent = UNLABELLED if len(names) == COCO_CLASSES else []
        return [name for name in names if name not in (*NO_CLASS, *absent)]

    @torch.no_grad()
    def detect(self, images: Sequence[Image.Image]) -> list[list[Concept]]:
        network, processor = self._loaded
        fixed_size = not processor.size.get("shortest_edge")
        inputs = processor([shrunk(image) for image in images], do_resize=fixed_size, return_tensors="pt")
        inputs["pixel_values"] = inputs["pixel_values"].contiguous(memory_format=torch.channels_last)
        with autocast(best_device()):
            outputs = network(**inputs.to(best_device()))
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        results = processor.post_process_object_detection(outputs, 0.0, [i.size[::-1] for i in images])
        return [concepts(found, network.config.id2label, self.least) for found in results]


class FasterRcnn:
    """The paper's kind of detector, with torchvision's COCO weights."""

    def __init__(self, least: float = LEAST_SCORE) -> None:
        self.least = least

    @cached_property
    def _network(self) -> Any:
        try:
            network = detection.fasterrcnn_resnet50_fpn_v2(
                weights="COCO_V1", min_size=SHORT_SIDE, max_size=LONG_SIDE
            )
        except OSError as error:
            raise UserError(
                "Faster R-CNN needs its weights from download.pytorch.org, and the download failed "
                f"({error}). Connect to the internet and try again."
            ) from None
        return network.eval().to(best_device())

    @property
    def _names(self) -> list[str]:
        return list(Weights.COCO_V1.meta["categories"])

    @property
    def classes(self) -> list[str]:
        return [name for name in self._names if name not in NO_CLASS]

    @torch.no_grad()
    def detect(self, images: Sequence[Image.Image]) -> list[list[Concept]]:
        small = [shrunk(image) for image in images]
        results = self._network([to_tensor(image).to(best_device()) for image in small])
        return [
            concepts(found, self._names, self.least, (image.width / seen.width, image.height / seen.height))
            for found, image, seen in zip(results, images, small, strict=True)
        ]


class OpenDetector:
    """OWL-ViT, for any list of names. It learnt from captioned images."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)

    @cached_property
    @torch.no_grad()
    def _loaded(self) -> tuple[Any, Any, torch.Tensor]:
        folder = hub.fetch(OPEN_DETECTOR, PURPOSE)
        network = hub.pretrained(OwlViTForObjectDetection, OPEN_DETECTOR, PURPOSE).to(best_device())
        processor = OwlViTProcessor.from_pretrained(folder)
        texts = processor(
            text=[f"a photo of a {c}" for c in self.classes], truncation=True, return_tensors="pt"
        )
        queries = network.owlvit.text_projection(
            network.owlvit.text_model(**texts.to(best_device())).pooler_output
        )
        return network, processor, queries[None]

    @torch.no_grad()
    def detect(self, images: Sequence[Image.Image]) -> list[list[Concept]]:
        network, processor, queries = self._loaded
        pixels = processor(images=[shrunk(image) for image in images], return_tensors="pt").pixel_values
        with autocast(best_device()):
            grid = network.image_embedder(pixels.to(best_device()))[0]
            logits = network.class_predictor(grid.flatten(1, 2), queries)[0]
            places = network.box_predictor(grid.flatten(1, 2), grid)
        answers = []
        for image, own, centred in zip(images, logits.float(), places.float(), strict=True):
            (scores, labels), boxes = own.sigmoid().max(1), box_convert(centred, "cxcywh", "xyxy")
            kept = nms(boxes, scores, 0.5)
            found = {"scores": scores[kept], "labels": labels[kept], "boxes": boxes[kept]}
            answers.append(concepts(found, self.classes, LEAST_OPEN_SCORE, image.size))
        return answers
