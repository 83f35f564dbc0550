import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

from t2i import storage
from t2i.networks.backbone import Backbone
from t2i.networks.slim import Block, WordAttention
from t2i.networks.text_encoder import Text
from training import losses
from training.evaluation import metrics
from training.evaluation.colour_judge import petal_colour_in
from training.networks.teacher import Kinds
from training.orthogonal import Orthogonal, orthogonalise
from training.recipes import Recipe


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_text(lengths, width=8):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return Text(torch.randn(*mask.shape, width), torch.randn(len(mask), width), mask)


def test_fast_up_block_equals_the_plain_one():
    block = Block(4, 3, 5, up=True)
    x, style, noise = torch.randn(2, 4, 6, 6), torch.randn(2, 5), torch.randn(2, 1, 12, 12)
    torch.nn.init.normal_(block.noise_gain)
    for training in (True, False):
        block.train(training)
        scale, shift = block.modulation(style)[:, :, None, None].chunk(2, 1)
        with torch.no_grad():
            plain = block.norm(block.conv(F.interpolate(x, scale_factor=2)) + block.noise_gain * noise)
            torch.testing.assert_close(block(x, style, noise), F.glu(plain * (1 + scale) + shift, 1))


def test_every_pixel_gets_its_own_sentences_mask():
    text = random_text([2, 5, 3])
    _, attention = WordAttention(4, 8)(torch.randn(3, 4, 6, 6), text)
    assert torch.equal(attention[..., 1:] > 0, text.mask[:, None, None].expand(3, 6, 6, 5))


def test_word_scores_equal_a_plain_loop():
    text, regions = random_text([2, 5, 3]), torch.randn(3, 7, 8)
    scores = losses.word_scores(regions, text)
    for i, j in np.ndindex(3, 3):
        words, places = F.normalize(text.words[j, text.mask[j]]), F.normalize(regions[i])
        attention = (4 * (10 * words @ places.T).softmax(0)).softmax(1)
        plain = (5 * F.cosine_similarity(attention @ places, words)).exp().sum().log() / 5
        torch.testing.assert_close(scores[i, j], plain)


def test_a_sentence_that_fits_another_photo_is_no_negative():
    scores = torch.ones(2, 2)
    assert losses.contrastive(scores, torch.zeros(2, 2, dtype=bool)) == 0
    assert losses.contrastive(scores, torch.ones(2, 2, dtype=bool)) == pytest.approx(2 * np.log(2))


@pytest.mark.parametrize("name", [Recipe().backbone, "timm/resnet18.a1_in1k"])
def test_backbone_equals_timms_and_stays_frozen(name):
    images, backbone = torch.rand(2, 3, 64, 64), Backbone(name).train()
    plain = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    mean, std = (torch.tensor(plain.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = plain.forward_intermediates((images - mean) / std, intermediates_only=True)[-4:]
    assert not any(module.training for module in backbone.modules())
    torch.testing.assert_close(backbone(images * 2 - 1), expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("shape", [(16, 60), (60, 16)])
def test_orthogonal_updates_keep_directions_and_level_sizes(shape):
    matrix = torch.randn(shape) * torch.linspace(0.1, 3, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalise(matrix) @ right.T, torch.eye(16), atol=0.35, rtol=0)


def test_the_teachers_kinds_favour_the_right_thing():
    flags = torch.eye(3, dtype=bool).repeat(20, 1)
    features = flags.float() @ torch.randn(3, 16) + 0.1 * torch.randn(60, 16) + 5
    kinds = Kinds(features, flags, [0, 1, 2])
    assert kinds(features, flags).max() < 0.1 < 5 < kinds(features, flags.roll(1, 1)).min()
    assert kinds(features, torch.zeros_like(flags)).abs().max() == 0


def test_frechet_distance_equals_the_textbook_formula():
    a, b = torch.randn(200, 6).double(), (torch.randn(150, 6) @ torch.randn(6, 6) + 1).double()
    root = torch.linalg.eigvals(a.T.cov() @ b.T.cov()).real.sqrt().sum()
    plain = (a.mean(0) - b.mean(0)).square().sum() + a.T.cov().trace() + b.T.cov().trace() - 2 * root
    assert metrics.frechet_distance(a, b) == pytest.approx(float(plain))


def test_inception_score_counts_confident_classes():
    assert metrics.inception_score(torch.eye(5)) == pytest.approx(5)
    assert metrics.inception_score(torch.full((5, 5), 0.2)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("sentence", "colour"),
    [
        ("Red petals, yellow stamen.", "red"),
        ("petals that are blue", "blue"),
        ("red and white petals", None),
        ("a yellow center", None),
    ],
)
def test_the_colour_judge_takes_only_clear_sentences(sentence, colour):
    assert petal_colour_in(sentence) == colour


def test_decay_shrinks_the_weights_apart_from_their_update():
    plain, decayed = (torch.nn.Parameter(torch.ones(8, 8)) for _ in range(2))
    plain.grad = decayed.grad = torch.randn(8, 8)
    Orthogonal([plain], 0.1, 0.5).step()
    Orthogonal([decayed], 0.1, 0.5, decay=0.2).step()
    torch.testing.assert_close(plain - decayed, torch.full((8, 8), 0.02))


def test_a_variance_too_large_for_half_precision_is_saved_whole(tmp_path):
    norm = torch.nn.BatchNorm2d(2)
    norm.running_var[0] = 1e6
    storage.write_weights(tmp_path, "norm", norm)
    assert storage.read_weights(tmp_path, "norm", torch.nn.BatchNorm2d(2)).running_var.tolist() == [1e6, 1]
    assert load_file(tmp_path / "norm.safetensors")["weight"].dtype == torch.half


def test_chroma_sees_hue_and_not_brightness():
    photos = torch.rand(2, 3, 128, 128)
    assert losses.chroma(photos + 0.3, photos).max() < 1e-6
    assert losses.chroma(photos + torch.tensor([0, 0.3, 0]).view(3, 1, 1), photos).min() > 0.1
