"""Sample sheets: fixed sentences and seeds 0, 1, 2, ..., never chosen ones."""

from collections import Counter
from collections.abc import Sequence

from PIL import Image, ImageDraw

from t2i import reading
from t2i.concepts.grammar import article
from t2i.images import sheet
from t2i.painter import Painter
from training.run_folder import Run

EXAMPLES = 8
SEEDS = 4
LABEL_HEIGHT = 26


def example_sentences(run: Run) -> list[str]:
    """Return the recipe's examples, or else name the commonest subjects in their usual colours."""
    if given := run.recipe.examples or (run.origin_config and run.origin_config.examples):
        return list(given)
    dictionary, counts = run.dictionary, Counter[tuple[str, str]]()
    for concepts in filter(None, run.photo_concepts):
        things = [c for c in concepts if c in dictionary.phrases] or dictionary.general_words
        colours = dictionary.main_colours(concepts) or [""]
        counts[colours[0], things[0]] += 1
    names = [thing if colour in thing else f"{colour} {thing}" for (colour, thing), _ in counts.most_common()]
    return [f"{article(name)} {name}" for name in dict.fromkeys(names)][:EXAMPLES]


def sample_sheet(painter: Painter, sentences: Sequence[str], guidance: float, stage: int = -1) -> Image.Image:
    """Return two sentences a row, each above its pictures. Seeds run on through the sheet."""
    strips = []
    for row, sentence in enumerate(sentences):
        words = reading.read(sentence, painter.vocabulary, painter.dictionary).words
        seeds = range(row * SEEDS, (row + 1) * SEEDS)
        pictures = sheet(painter.paint([words] * SEEDS, seeds, guidance, stage), SEEDS)
        strip = Image.new("RGB", (pictures.width + 8, pictures.height + LABEL_HEIGHT), "white")
        strip.paste(pictures, (4, LABEL_HEIGHT))
        ImageDraw.Draw(strip).text((4, 3), sentence, "black", font_size=18)
        strips.append(strip)
    return sheet(strips, 2)
