"""Keep what the teacher sees in each photo, for the generator to match."""

import torch
from torch.nn import functional as F

from t2i.devices import batch_size
from training.console import batches
from training.networks.teacher import PHOTO_PATCHES, Teacher
from training.run_folder import Run
from training.views import load_views


@torch.no_grad()
def main(run: Run) -> None:
    if not run.recipe.has_teacher:
        return
    teacher = Teacher(run.recipe.teacher, run.device)
    with run.photo_arrays() as write:
        for rows in batches(len(run.photo_names), batch_size(run.device, 16), "targets"):
            photos = torch.arange(rows.start, rows.stop)
            images = load_views(run.photos, photos, torch.zeros_like(photos), run.device)
            whole, patches = teacher(F.avg_pool2d(images, 2), PHOTO_PATCHES)
            write(rows, whole_targets=whole, patch_targets=patches[-1])
