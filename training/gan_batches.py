"""What one GAN step learns from. Batches are made on the CPU, ahead of a GPU."""

import itertools
import os
import signal
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from torch.utils.data import DataLoader, Dataset

from t2i.config import GRID
from t2i.networks.text_encoder import Text
from training import team
from training.captions import Pairs, Sentences, disagree, drawer, rarity, trimmed
from training.loop import step_seed
from training.run_folder import Run
from training.typicality import photo_weights
from training.views import VIEWS, centred, load_views, view_bytes, view_of

WEAK_CODE = 0.5  # how much of a weakened code is left
FEWEST_PHOTOS = 30  # a concept with fewer is balanced as if it had this many
CANDIDATES = 16  # sentences tried as mismatches
MOST_WORKERS = 12


class Batch(NamedTuple):
    """Row i holds a real pair and the inputs of a generated image; usually one is the other's target."""

    photos: Tensor  # 256 px; bytes, until `stream` has them on the device
    photo_code: Tensor
    photo_concepts: Tensor
    caption: Tensor  # the sentence vector of the photo's pseudo caption
    mismatch: Tensor  # that of a sentence which disagrees with the photo
    has_mismatch: Tensor

    text: Text
    code: Tensor
    concepts: Tensor  # what the generated image should show
    named: Tensor  # what its sentence names
    match: Tensor  # how far it should match the photo, from 0 to 1
    regions: Tensor  # batch, word, y, x: where each word's concept lies in the photo
    targets: tuple[Tensor, Tensor] | None  # the teacher's features, for the first rows: those with a match


class Batches(Dataset[Batch]):
    """With `fine_tuning`, corpus sentences drive part of the batch and serve as the mismatches."""

    def __init__(self, run: Run, fine_tuning: bool) -> None:
        self.run, self.recipe, self.fine_tuning = run, run.recipe, fine_tuning
        self.rank, self.size = team.rank(), run.recipe.batch // team.size()
        self.padded = run.replays
        self.pairs = Pairs(run)
        self.corpus = Sentences(run, run.read_pairs("sentences.jsonl")) if fine_tuning else self.pairs
        self.text_encoder = run.frozen("text_encoder", run.new_text_encoder()).cpu()
        self.prior = run.frozen("prior", run.new_prior()).cpu() if run.recipe.sizes.has_prior else None

        shown = self.pairs.photo_concepts
        favoured = shown[:, [run.dictionary.index[concept] for concept in run.recipe.favoured]].any(1)
        weights = rarity(shown, FEWEST_PHOTOS) ** run.recipe.balance * run.recipe.favour**favoured
        self.draw_pairs = drawer((weights * photo_weights(run))[self.pairs.photos])

        bits = np.zeros((len(shown), shown.shape[1] + 1), np.uint8)  # the last is for words that name none
        for photo, concepts in enumerate(run.photo_concepts):
            for k, concept in enumerate(concepts):
                for name in run.dictionary.with_families([concept]):
                    bits[photo, run.dictionary.index[name]] |= 1 << k
        self.bits_of = torch.from_numpy(bits)  # photo, concept

    def stream(self, first_step: int) -> Iterator[Batch]:
        """Yield this process's batches on its device."""
        device, cuda = self.run.device, self.run.device.type == "cuda"
        loader = DataLoader(
            self, None, sampler=itertools.count(first_step), num_workers=workers(device), pin_memory=cuda,
            worker_init_fn=_leave_interrupts_to_the_loop, generator=torch.Generator(),
        )  # fmt: skip
        for batch in loader:
            batch = tree_map_only(Tensor, lambda x: x.to(device, non_blocking=cuda), batch)
            yield batch._replace(photos=centred(batch.photos))

    def __getitem__(self, step: int) -> Batch:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(
                step_seed(self.recipe.seed, "batch", self.fine_tuning, step, self.rank)
            )
            return self.draw()

    def encode(self, ids: Tensor) -> Text:
        """A replayed step needs one shape, so its padding stays."""
        return self.text_encoder(ids.long() if self.padded else trimmed(ids))

    def photos(self, count: int) -> Tensor:
        photos = self.pairs.photos[self.pairs.draw(count)]
        return load_views(self.run.photos, photos, torch.randint(VIEWS, (count,)))

    @torch.no_grad()
    def draw(self) -> Batch:
        size, recipe, pairs, corpus = self.size, self.recipe, self.pairs, self.corpus
        rows = self.draw_pairs(size)
        photos, views = pairs.photos[rows], torch.randint(VIEWS, (size,))
        photo_concepts = pairs.photo_concepts[photos]

        candidates = corpus.draw(CANDIDATES)
        wrong = disagree(photo_concepts, corpus.concepts[candidates])
        mismatches = candidates[(wrong * (1 + torch.rand(wrong.shape))).argmax(1)]
        caption, mismatch = self.encode(torch.cat([pairs.ids[rows], corpus.ids[mismatches]])).sentence.chunk(
            2
        )

        ids, named, concepts = pairs.ids[rows], pairs.concepts[rows], photo_concepts.clone()
        free = slice(size - self._rows(recipe.corpus_share if self.fine_tuning else 0), size)
        drawn = corpus.draw(size - free.start)
        ids[free], named[free], concepts[free] = (
            corpus.ids[drawn],
            corpus.concepts[drawn],
            corpus.concepts[drawn],
        )
        text = self.encode(ids)

        code, match = torch.randn(size, recipe.sizes.code), torch.zeros(size)
        photo_code = torch.zeros_like(code)
        if self.prior:
            photo_code = torch.from_numpy(self.run.array("codes")[photos.numpy(), views.numpy()]).float()
            kept = torch.where(torch.arange(size) < self._rows(recipe.weak_share), WEAK_CODE, 1.0)
            kept[free] = 0
            code, match = kept[:, None] * photo_code + (1 - kept[:, None] ** 2).sqrt() * code, kept**2
            if len(drawn):
                guidance = 1 + (recipe.guidance - 1) * float(torch.rand(()))
                code[free] = self.prior.sample(code[free], text.sentence[free], named[free], guidance)
            code, photo_code = (x + recipe.code_noise * torch.randn_like(x) for x in (code, photo_code))

        word_bits = self.bits_of[photos[:, None], pairs.word_concepts[rows, : text.mask.shape[1]].long()]
        region_bits = torch.from_numpy(self.run.array("regions")[photos.numpy()])
        regions = (region_bits[:, None] & word_bits[:, :, None, None]) > 0
        taught = (match > 0) & recipe.has_teacher
        return Batch(
            photos=view_bytes(self.run.photos, photos, views),
            photo_code=photo_code,
            photo_concepts=photo_concepts,
            caption=caption,
            mismatch=mismatch,
            has_mismatch=wrong.any(1),
            text=text,
            code=code,
            concepts=concepts,
            named=named,
            match=match,
            regions=view_of(regions.float(), photos, views, 32).clamp(0, 1) * text.mask[:, :, None, None],
            targets=self._targets(photos[taught], views[taught]) if taught.any() else None,
        )

    def _rows(self, share: float) -> int:
        """Return this process's part of a share of the whole batch."""
        return len(range(self.rank, round(share * self.recipe.batch), self.recipe.batch // self.size))

    def _targets(self, photos: Tensor, views: Tensor) -> tuple[Tensor, Tensor]:
        whole, patches = (
            torch.from_numpy(self.run.array(name)[photos.numpy()]).float()
            for name in ("whole_targets", "patch_targets")
        )
        return whole, view_of(patches, photos, views, GRID)


def workers(device: torch.device) -> int:
    """Return how many processes make batches for this one. A CPU has no cores to spare."""
    if device.type != "cuda":
        return 0
    return min(MOST_WORKERS, (os.process_cpu_count() or 1) // torch.cuda.device_count())


def _leave_interrupts_to_the_loop(worker: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
