"""Algorithm 1, lines 3 and 4: learn to write a corpus sentence from its concepts."""

import torch
from torch.nn import functional as F

from t2i import storage
from t2i.errors import UserError
from t2i.networks.seq2seq import MAX_LENGTH, Decoder
from t2i.text import PAD, SPECIAL_WORDS, Vocabulary, tokenize
from training.loop import Losses, fit
from training.run_folder import Run

BATCH = 64


def main(run: Run) -> None:
    network = run.new_seq2seq()
    run.inherit("seq2seq", network)
    if run.has_new_concepts:
        network.train()
        dictionary, vocabulary = run.dictionary, run.vocabulary
        sentences = [
            vocabulary.known(words)
            for words in map(tokenize, run.corpus)
            if len(words) <= MAX_LENGTH and all(word in vocabulary for word in words)
        ]
        if not sentences:
            raise UserError(
                f"No sentence of {run.plan.sentences} has at most {MAX_LENGTH} words that are all "
                "used twice. Give a few hundred short sentences or more."
            )
        concepts = [[dictionary.index[c] for c in dictionary.concepts_in(s)] for s in sentences]

        def losses() -> Losses:
            rows = torch.randint(len(sentences), (BATCH,)).tolist()
            # Detections come in order of confidence, so half of the lists are shuffled.
            lists = [concepts[i] for i in rows]
            lists[::2] = [[row[k] for k in torch.randperm(len(row))] for row in lists[::2]]
            return word_loss(network, network.summarise(lists), [sentences[i] for i in rows], vocabulary)

        fit(
            run,
            "seq2seq",
            network,
            losses,
            run.recipe.seq2seq_steps,
            share=0.04,
            rate=run.recipe.seq2seq_rate,
        )
    storage.write_weights(run.networks, "seq2seq", network)


def word_loss(
    network: Decoder, summaries: torch.Tensor, sentences: list[list[str]], vocabulary: Vocabulary
) -> Losses:
    _, start, end = SPECIAL_WORDS
    ids = torch.tensor(
        vocabulary.encode([[start, *words, end] for words in sentences]), device=summaries.device
    )
    logits, _ = network(summaries, ids[:, :-1])
    return {"words": F.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), ignore_index=PAD)}
