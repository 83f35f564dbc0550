"""Give each view of each photo an image code, and keep the features that the DAMSM learns from."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from t2i import storage
from t2i.devices import autocast, batch_size
from t2i.networks.backbone import Backbone
from t2i.networks.code_basis import CodeBasis, describe
from t2i.networks.published import DcFeatures
from training.console import batches
from training.networks.perceivers import region_features
from training.run_folder import Run
from training.views import VIEWS, load_views

BASIS_PHOTOS = 1500


@torch.no_grad()
def main(run: Run) -> None:
    if not run.recipe.sizes.published:
        image_codes(run)
    elif run.recipe.sizes.feature:
        discriminator_features(run)


def every_view(run: Run) -> Iterator[tuple[slice, Tensor, Tensor]]:
    for rows in batches(len(run.photo_names), batch_size(run.device, 4), "codes"):
        photos = torch.arange(rows.start, rows.stop)
        yield rows, photos.repeat_interleave(VIEWS), torch.arange(VIEWS).repeat(len(photos))


def discriminator_features(run: Run) -> None:
    """GAN-CLS's φ, which exists only once its GAN is trained."""
    network = run.frozen("features", DcFeatures(run.recipe.sizes.discriminator))
    with run.photo_arrays() as write:
        for rows, photos, views in every_view(run):
            phi = network.phi(load_views(run.photos, photos, views, run.device))
            write(rows, codes=phi.unflatten(0, (-1, VIEWS)))


def image_codes(run: Run) -> None:
    backbone = Backbone(run.recipe.backbone).to(run.device)
    count = len(run.photo_names)

    def look(photos: Tensor, views: Tensor) -> tuple[Tensor, list[Tensor]]:
        images = F.avg_pool2d(load_views(run.photos, photos, views, run.device), 2)
        with autocast(run.device):
            return images, backbone(images)

    basis = CodeBasis(backbone.channels, run.recipe.sizes)
    if not run.inherit("code_basis", basis):
        sample = torch.randperm(count).repeat(VIEWS)[:BASIS_PHOTOS]
        views = torch.randint(VIEWS, sample.shape)
        parts = [describe(*look(sample[r], views[r])) for r in batches(len(sample), 16, "basis")]
        basis.fit(parts)
    storage.write_weights(run.networks, "code_basis", basis)
    basis = run.frozen("code_basis", basis)  # rounded, as a later --from will read it

    with run.photo_arrays() as write:
        for rows, photos, views in every_view(run):
            images, features = look(photos, views)
            regions, whole = region_features(images, features)
            codes = basis(describe(images, features)).unflatten(0, (-1, VIEWS))
            write(rows, codes=codes, region_features=regions[::VIEWS], whole_features=whole[::VIEWS])
