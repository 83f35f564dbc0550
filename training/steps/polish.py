"""Lean the prior towards the codes in whose pictures the detectors found what was asked for."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from t2i import storage
from t2i.concepts.dictionary import Dictionary
from t2i.devices import autocast, batch_size
from t2i.networks.prior import Prior
from training.captions import Pairs, sentence_vectors
from training.loop import Losses, fit
from training.run_folder import Run
from training.steps.rehearse import TAKES, Rehearsals

SHARE = 0.01  # of the minutes, at most
BATCH = 64  # sentences
WIDTH = 512
SENTENCE_NOISE = 0.3
FEW_REHEARSALS = 6250  # are soon learnt by heart, so their codes get the most noise
UNCONDITIONAL_SHARE = 0.15
EARLIEST = 0.04  # of the flow's times
LONGEST_LEAN = 8.0
REMINDERS = 12_000
LEAST_DOUBT = 1e-3  # a score nearer to 1 counts no more
COLOUR_WORTH = 3.0  # a colour's score is a share of pixels, which stays far from 1


class Forecast(nn.Module):
    """Foretells the detectors' score of each concept from a picture's code and its sentence's concepts."""

    def __init__(self, code: int, concepts: int) -> None:
        super().__init__()
        self.code, self.named = nn.Linear(code, WIDTH), nn.Linear(concepts, WIDTH)
        self.body = nn.Sequential(
            nn.SiLU(), nn.Dropout(0.2), nn.Linear(WIDTH, WIDTH),
            nn.SiLU(), nn.Dropout(0.2), nn.Linear(WIDTH, concepts),
        )  # fmt: skip

    def forward(self, codes: Tensor, named: Tensor) -> Tensor:
        return self.body(self.code(codes) + self.named(named)).float()


def forecast_loss(errors: Tensor, named: Tensor) -> Tensor:
    """Given (sentence, take, concept): what counts is which take of a sentence shows its concepts best."""
    total = (errors * F.normalize(named, dim=2)).sum(2)
    return total.var(1, correction=0).mean() + errors.square().sum(2).mean()


def leaning(prior: Prior, point: Tensor, time: Tensor, condition: Tensor, uphill: Tensor) -> Tensor:
    """Return the prior's velocity if the odds of each code were multiplied by exp(`uphill` · code).

    The end of the flow then moves by its covariance times `uphill`, and Tweedie's formula gives that
    covariance as a derivative. So codes move only in ways in which the sentence's photos differ.
    """
    point, left = point.detach().requires_grad_(), 1 - time[:, None]
    velocity = prior(point, time, condition)
    (pull,) = torch.autograd.grad(point + left * velocity, point, uphill)
    return velocity.detach() + (left / time[:, None] * pull).renorm(2, 0, LONGEST_LEAN)


@torch.no_grad()
def reminders(run: Run, prior: Prior) -> list[Tensor]:
    """Return sentence vectors, concepts and codes for pseudo captions, lest the prior forget them."""
    pairs = Pairs(run)
    rows = torch.randperm(len(pairs))[:REMINDERS]
    sentences = sentence_vectors(run, pairs.ids[rows]).float()
    named = pairs.concepts[rows].float().to(run.device)
    noise = torch.randn(len(rows), run.recipe.sizes.code, device=run.device)
    return [sentences, named, prior.sample(noise, sentences, named, run.recipe.guidance)]


def merit(scores: Tensor) -> Tensor:
    """Map scores from 0 to 1 again. A heap of stripes is a zebra at 0.97, and a well-made one at 0.999."""
    sureness = (1 - scores).clamp_min(LEAST_DOUBT).log() / math.log(LEAST_DOUBT)
    return (scores + sureness) / 2


def worths(dictionary: Dictionary) -> Tensor:
    """Return how much the merit of each concept counts."""
    return torch.tensor([COLOUR_WORTH if dictionary.main_colours([c]) else 1 for c in dictionary.concepts])


def main(run: Run) -> None:
    recipe, device, rehearsals = run.recipe, run.device, Rehearsals.of(run)
    before = run.frozen("prior", run.new_prior())
    prior = copy.deepcopy(before).requires_grad_()
    forecast = Forecast(recipe.sizes.code, len(run.dictionary.concepts)).to(device)
    others, batch = reminders(run, before), batch_size(device, BATCH)
    leans = recipe.polish * worths(run.dictionary).to(device)
    noise = min(1, FEW_REHEARSALS / (TAKES * int(rehearsals.count))) ** 0.25

    def losses() -> Losses:
        sentences, named, codes, scores = (x.to(device) for x in rehearsals.draw(batch))
        with autocast(device):
            errors = forecast.train()(codes + noise * torch.randn_like(codes), named) - merit(scores)
        terms = {"forecast": forecast_loss(errors, named)}

        rows = torch.randint(len(others[0]), (batch * TAKES // 2,))
        sentences, named, codes = (
            torch.cat([own[: batch // 2].flatten(0, 1), other[rows]])
            for own, other in zip((sentences, named, codes), others, strict=True)
        )
        kept = torch.rand(len(codes), 1, device=device) > UNCONDITIONAL_SHARE
        sentences, named = (sentences + SENTENCE_NOISE * torch.randn_like(sentences)) * kept, named * kept
        time = torch.empty(len(codes), device=device).uniform_(EARLIEST, 1 - EARLIEST)
        point = torch.lerp(torch.randn_like(codes), codes, time[:, None])
        near = (codes + noise / 2 * torch.randn_like(codes)).requires_grad_()
        with autocast(device):
            (uphill,) = torch.autograd.grad(forecast.eval()(near, named), near, leans * named)
            target = leaning(before, point, time, before.condition(sentences, named, time), uphill)
            velocity = prior(point, time, prior.condition(sentences, named, time))
        return terms | {"flow": (velocity - target).square().sum(1).mean()}

    fit(run, "polish", nn.ModuleList([prior, forecast]), losses, recipe.polish_steps, share=SHARE, rate=1e-3)
    storage.write_weights(run.networks, "polished_prior", prior)
