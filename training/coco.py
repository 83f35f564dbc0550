"""Caption files in COCO format."""

from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from t2i.errors import UserError


def read_captions(path: Path) -> dict[str, list[str]]:
    """Return the captions of each image that has any, by file name."""
    from pycocotools.coco import COCO

    try:
        with redirect_stdout(StringIO()):
            coco = COCO(path)
        return {
            coco.imgs[image]["file_name"]: [note["caption"].strip() for note in notes]
            for image, notes in coco.imgToAnns.items()
        }
    except (ValueError, KeyError, AssertionError) as error:
        raise UserError(
            f"{path} is not in COCO's caption format ({error!r}). Give a captions file."
        ) from None
