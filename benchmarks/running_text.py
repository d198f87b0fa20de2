"""The sentence splitter and the tokenizer against the treebanks of the bundled model, beside other libraries.

The treebanks have tokens and no raw text, so the text is made from the tokens and their tags. A library that is not
installed is left out.
"""

import re
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from itertools import accumulate, pairwise
from pathlib import Path

from benchmarks.report import Result
from deductive import Passage, split_sentences
from deductive.text.spelling import without_escapes
from examples.train_english import plain_quotes, trees_of

PARAGRAPH = 8
Tagged = list[tuple[str, str]]
Cutter = Callable[[str], Iterable[str]]
_NO_SPACE_BEFORE = re.compile(r"(?i)[,.:;?!%/]+|n't|'(s|m|d|re|ve|ll)")


def split(text: str) -> list[str]:
    return [sentence.text for sentence in split_sentences(text, tokenize=False)]


def tokenize(text: str) -> Passage:
    return Passage.of(text, tokenize=True, is_one_sentence=True)


def treebanks(data: Path) -> dict[str, list[Tagged]]:
    def read(path: Path) -> list[Tagged]:
        return [tree.tagged() for tree in trees_of(path)]

    with tempfile.TemporaryDirectory() as folder, tarfile.open(data / "masc/masc.tar.gz") as archive:
        archive.extractall(folder, filter="data")
        masc = read(Path(folder))
    return {"MASC": masc, "CRAFT dev": read(data / "craft/dev.mrg.gz"), "GUM dev": read(data / "gum/dev.mrg.gz")}


def _words(sentence: Tagged) -> list[str]:
    return [without_escapes(plain_quotes(word)) for word, _ in sentence]


def _text(sentence: Tagged) -> str:
    text, is_joined = "", True
    for word, (_, tag) in zip(_words(sentence), sentence, strict=True):
        is_joined |= tag in ("POS", "''", "-RRB-", "HYPH") or bool(_NO_SPACE_BEFORE.fullmatch(word))
        is_joined |= word in ("na", "ta") and text.lower().endswith(("gon", "wan", "got"))
        text += word if is_joined else f" {word}"
        is_joined = tag in ("``", "-LRB-", "HYPH") or word in ("$", "£", "€", "/")
    return text


def _ends(pieces: Iterable[str]) -> list[int]:
    """Counted in characters other than spaces, as some libraries change those."""
    return [0, *accumulate(size for piece in pieces if (size := len("".join(piece.split()))))]


def _f1(pairs: Iterable[tuple[set, set]]) -> float:
    counts = [(len(gold & found), len(gold) + len(found)) for gold, found in pairs]
    return 200 * sum(matched for matched, _ in counts) / sum(total for _, total in counts)


def sentence_f1(sentences: list[Tagged], splitter: Cutter) -> float:
    """Of the ends within paragraphs. A heading or utterance with no final . ? or ! has no mark, and is left out."""
    texts = [text for text in map(_text, sentences) if re.search(r"(?<!\.)[.?!][\"')\]]*$", text)]
    paragraphs = [texts[first : first + PARAGRAPH] for first in range(0, len(texts), PARAGRAPH)]
    return _f1(({*_ends(own)[1:-1]}, {*_ends(splitter(" ".join(own)))[1:-1]}) for own in paragraphs)


def token_f1(sentences: list[Tagged], tokenizer: Cutter) -> float:
    return _f1(({*pairwise(_ends(_words(own)))}, {*pairwise(_ends(tokenizer(_text(own))))}) for own in sentences)


def _peers() -> Iterator[tuple[str, Cutter | None, Cutter | None]]:
    """Each library's name, its splitter and its tokenizer."""
    import nupunkt

    yield "nupunkt alone", nupunkt.sent_tokenize, None
    if find_spec("pysbd"):
        import pysbd

        yield "pySBD", pysbd.Segmenter().segment, None
    if find_spec("sentencex"):
        import sentencex

        yield "sentencex", lambda text: sentencex.segment("en", text), None
    if find_spec("spacy"):
        import spacy

        (nlp := spacy.blank("en")).add_pipe("sentencizer")
        yield "spaCy", lambda text: (own.text for own in nlp(text).sents), lambda text: (own.text for own in nlp(text))
    if find_spec("nltk"):
        from nltk.tokenize import NLTKWordTokenizer

        yield (
            "NLTK",
            None,
            lambda text: (without_escapes(plain_quotes(own)) for own in NLTKWordTokenizer().tokenize(text)),
        )
    if find_spec("sacremoses"):
        from sacremoses import MosesTokenizer

        moses = MosesTokenizer("en")
        settings = {"escape": False, "aggressive_dash_splits": True}
        yield "Moses", None, lambda text: (own.replace("@-@", "-") for own in moses.tokenize(text, **settings))


def against_treebanks(data: Path) -> Iterator[Result]:
    banks = treebanks(data)
    for name, splitter, tokenizer in [("deductive", split, tokenize), *_peers()]:
        for what, score, cutter in (("Sentence ends", sentence_f1, splitter), ("Tokens", token_f1, tokenizer)):
            if cutter:
                scores = [score(sentences, cutter) for sentences in banks.values()]
                has_target = cutter is split
                yield Result(
                    f"{what}, {name}",
                    "F1 " + ", ".join(f"{own:.2f}" for own in scores),
                    ", ".join(banks),
                    "≥ 98" if has_target else "",
                    not has_target or min(scores) >= 98,
                )
