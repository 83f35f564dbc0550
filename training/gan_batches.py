"""What one GAN step learns from."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from t2i.config import GRID
from t2i.networks.text_encoder import Text
from training.captions import Pairs, Sentences, disagree, trimmed
from training.run_folder import Run
from training.views import VIEWS, load_views, view_of

WEAK_CODE = 0.5  # how much of a weakened code is left
FEWEST_PHOTOS = 30  # a concept with fewer is balanced as if it had this many
CANDIDATES = 16  # sentences tried as mismatches


@dataclass(frozen=True)
class Batch:
    """Row i holds a real pair and the inputs of a generated image; usually one is the other's target."""

    photos: Tensor  # 256 px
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


class Batches:
    """With `fine_tuning`, corpus sentences drive part of the batch and serve as the mismatches."""

    def __init__(self, run: Run, fine_tuning: bool) -> None:
        self.run, self.recipe, self.device = run, run.recipe, run.device
        self.pairs = Pairs(run)
        self.corpus = Sentences(run, run.read_pairs("sentences.jsonl")) if fine_tuning else self.pairs
        self.text_encoder = run.frozen("text_encoder", run.new_text_encoder())
        self.prior = run.frozen("prior", run.new_prior()) if fine_tuning else None
        favoured = [run.dictionary.index[concept] for concept in run.recipe.favoured]
        shown = self.pairs.photo_concepts[:, favoured].any(1)[self.pairs.photos]
        counts = self.pairs.photo_concepts.sum(0)
        rarest = torch.where(self.pairs.photo_concepts, counts, len(run.photo_names)).amin(1)
        rarity = rarest.clamp_min(FEWEST_PHOTOS)[self.pairs.photos] ** -run.recipe.balance
        self.weights = rarity * torch.where(shown, run.recipe.favour, 1.0)
        self.codes = torch.from_numpy(np.array(run.array("codes")))
        self.region_bits = torch.from_numpy(np.array(run.array("regions")))
        self.bits_of = torch.zeros(len(run.photo_names), len(run.dictionary.concepts) + 1, dtype=torch.uint8)
        bits = self.bits_of.numpy()  # photo, concept; the last column is for words that name none
        for photo, concepts in enumerate(run.photo_concepts):
            for k, concept in enumerate(concepts):
                for name in run.dictionary.with_families([concept]):
                    bits[photo, run.dictionary.index[name]] |= 1 << k

    def encode(self, ids: Tensor) -> Text:
        return self.text_encoder(trimmed(ids).to(self.device))

    def photos(self, count: int) -> Tensor:
        photos = self.pairs.photos[self.pairs.draw(count)]
        return load_views(self.run.photos, photos, torch.randint(VIEWS, (count,))).to(self.device)

    def targets(self, photos: Tensor, views: Tensor) -> tuple[Tensor, Tensor]:
        whole, patches = (
            torch.from_numpy(self.run.array(name)[photos.numpy()]).float()
            for name in ("whole_targets", "patch_targets")
        )
        return whole.to(self.device), view_of(patches, photos, views, GRID).to(self.device)

    @torch.no_grad()
    def draw(self) -> Batch:
        size, pairs, corpus, device = self.recipe.batch, self.pairs, self.corpus, self.device
        rows, views = torch.multinomial(self.weights, size, replacement=True), torch.randint(VIEWS, (size,))
        photos = pairs.photos[rows]
        photo_concepts = pairs.photo_concepts[photos]
        photo_code = self.codes[photos, views].float().to(device)

        candidates = corpus.draw(CANDIDATES)
        wrong = disagree(photo_concepts, corpus.concepts[candidates])
        mismatches = candidates[(wrong * (1 + torch.rand(wrong.shape))).argmax(1)]

        ids, named, concepts = pairs.ids[rows], pairs.concepts[rows], photo_concepts.clone()
        code, match = photo_code.clone(), torch.ones(size)
        weak = slice(0, round(self.recipe.weak_share * size))
        code[weak] = WEAK_CODE * code[weak] + (1 - WEAK_CODE**2) ** 0.5 * torch.randn_like(code[weak])
        match[weak] = WEAK_CODE**2
        free = slice(size - round(self.recipe.corpus_share * size), size)
        if self.prior and free.start < size:
            drawn = corpus.draw(size - free.start)
            ids[free], named[free] = corpus.ids[drawn], corpus.concepts[drawn]
            concepts[free], match[free] = named[free], 0
            sentence = self.encode(ids[free]).sentence
            guidance = 1 + (self.recipe.guidance - 1) * float(torch.rand(()))
            code[free] = self.prior.sample(
                torch.randn_like(code[free]), sentence, named[free].to(device), guidance
            )
        text = self.encode(ids)
        caption, mismatch = self.encode(torch.cat([pairs.ids[rows], corpus.ids[mismatches]])).sentence.chunk(
            2
        )

        word_bits = self.bits_of[photos[:, None], pairs.word_concepts[rows, : text.mask.shape[1]].long()]
        regions = (self.region_bits[photos][:, None] & word_bits[:, :, None, None]) > 0
        regions = view_of(regions.float(), photos, views, 32).clamp(0, 1)

        def noisy(code: Tensor) -> Tensor:
            return code + self.recipe.code_noise * torch.randn_like(code)

        return Batch(
            photos=load_views(self.run.photos, photos, views).to(device),
            photo_code=noisy(photo_code),
            photo_concepts=photo_concepts.to(device),
            caption=caption,
            mismatch=mismatch,
            has_mismatch=wrong.any(1).to(device),
            text=text,
            code=noisy(code),
            concepts=concepts.to(device),
            named=named.to(device),
            match=match.to(device),
            regions=regions.to(device) * text.mask[:, :, None, None],
            targets=self.targets(photos[match > 0], views[match > 0]) if self.recipe.teacher_weight else None,
        )
