"""Algorithm 1, line 1: the concept dictionary, and the vocabulary."""

from t2i import reading, storage
from t2i.concepts.colour import ColourDetector
from t2i.errors import UserError
from t2i.text import tokenize
from training.detectors import object_classes
from training.lexicon import build_vocabulary, extended, flower_dictionary, scene_dictionary
from training.photo_files import folder_classes
from training.run_folder import Run


def main(run: Run) -> None:
    folders = folder_classes(run.photo_names) if "folders" in run.plan.detectors else []
    if run.origin_config:
        dictionary, vocabulary = extended(run.origin_config.dictionary, run.origin_config.vocabulary, folders)
    else:
        corpus = [tokenize(sentence) for sentence in run.corpus]
        if objects := object_classes(run.plan.detectors):
            dictionary = scene_dictionary(objects, folders, corpus, run.recipe.attributes)
        else:
            colours = ColourDetector().classes if "colour" in run.plan.detectors else []
            dictionary = flower_dictionary(folders, colours, corpus)
        vocabulary = build_vocabulary(dictionary, corpus, run.recipe.corpus_words)
    if unknown := set(run.recipe.favoured) - set(dictionary.concepts):
        raise UserError(
            f"The favoured “{min(unknown)}” is no concept. Choose from: {', '.join(dictionary.concepts)}."
        )
    for example in run.recipe.examples:  # a bad one is refused now, not at the first sample sheet
        reading.read(example, vocabulary, dictionary)
    storage.write_json(run.folder / "dictionary.json", dictionary)
    storage.write_json(run.folder / "vocabulary.json", vocabulary)
