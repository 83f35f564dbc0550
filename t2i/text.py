"""Words: tokens, the vocabulary, and files of sentences."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from t2i.errors import UserError

PAD, START, END = 0, 1, 2
SPECIAL_WORDS = ("<pad>", "<start>", "<end>")
MAX_WORDS = 32


def tokenize(sentence: str) -> list[str]:
    """Split into lower-case words, without punctuation, accents or apostrophes."""
    plain = re.sub("['`\u00b4\u2018\u2019\u02bc]", "", sentence)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", plain).casefold())
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain))
    return list(map(sys.intern, words))  # a million sentences share their words


@dataclass(frozen=True)
class Vocabulary:
    """The words that have an embedding, and other forms (`aliases`) that stand for one of them."""

    words: list[str]
    aliases: dict[str, str]

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    def __contains__(self, word: str) -> bool:
        return word in self.index or word in self.aliases

    def known(self, words: Sequence[str]) -> list[str]:
        """Return the known words, each in the form that has an embedding."""
        return [self.aliases.get(word, word) for word in words if word in self]

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[list[int]]:
        """Return the ids of known words, padded to one length."""
        length = max(map(len, sentences))
        return [[self.index[w] for w in words] + [PAD] * (length - len(words)) for words in sentences]


def read_sentences(path: Path, at_least_one: bool = True) -> list[str]:
    """Return the lines of a UTF-8 file that hold a word."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Give a text file.") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8, one sentence a line.")
    sentences = [line.strip() for line in text.splitlines() if tokenize(line)]
    if at_least_one and not sentences:
        raise UserError(f"{path} holds no sentence. Write one sentence a line.")
    return sentences
