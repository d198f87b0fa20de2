"""A trained grammar as one file: a zip archive of a JSON header and of arrays, which are bare little-endian numbers."""

import io
import json
import os
import re
import zipfile
import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from deductive._util.files import open_bytes
from deductive.errors import GrammarError
from deductive.grammar.head_words import NO_CHILD, HeadWords
from deductive.grammar.latent import Latent, Subsymbols
from deductive.grammar.rules import Ids, Rules
from deductive.grammar.signatures import ANY_WORD
from deductive.grammar.trained import MODELS, START, Trained

FORMAT, VERSION = "deductive model", 2
MOST_BYTES = 2 << 30
_HEADER, _ZIP = "model.json", b"PK\x03\x04"
_SETTINGS = {"model": str, "shown": dict, "usual_tags": dict, "folds": bool, "credit": str}
_SETTINGS |= {"strategy": str}
# Only built-in strategies are allowed: any other spelling could name a plugin file, and loading must never run code.
_STRATEGY = r"exhaustive|coarse-to-fine|topk:\d+|beam:[\d.e-]+"
_RULES = {"parents": "<i4", "lengths": "<i4", "children": "<i4", "weights": "<f8"}
_HEAD_WORDS = ("classes", "events", "uses")
_SUBSYMBOLS = {"widths": "<i4", "rows": "<i4", "left": "u1", "right": "u1", "factors": "<f4"}


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether a file is a model, by its name or its first bytes. A pipe never is: peeking would consume it."""
    if os.fspath(path).lower().removesuffix(".gz").endswith(".model") and os.path.isfile(path):  # noqa: PTH113
        return True
    with suppress(OSError, EOFError, zlib.error):
        if os.path.isfile(path):  # noqa: PTH113
            with open_bytes(os.fspath(path)) as stream:
                return stream.read(len(_ZIP)) == _ZIP
    return False


def model_bytes(rules: Rules, trained: Trained, tokenizes: bool) -> bytes:
    """Return the contents of a model's file."""
    header = {"format": FORMAT, "version": VERSION, "nonterminals": rules.nonterminals, "terminals": rules.terminals}
    header |= {"tokenizes": tokenizes} | {name: getattr(trained, name) for name in _SETTINGS}
    latent = trained.latent
    if latent:
        header |= {"projections": len(latent.projections), "grammars": len(latent.grammars)}
    parts = {_HEADER: json.dumps(header).encode()}
    parts |= {name: getattr(rules, name).astype(kind).tobytes() for name, kind in _RULES.items()}
    if trained.head_words:
        parts |= {name: getattr(trained.head_words, name).T.astype("<i4").tobytes() for name in _HEAD_WORDS}
    if latent:
        parts |= {
            "blocks": latent.blocks.astype("<i4").tobytes(),
            "block_parents": latent.parents.astype("<i4").tobytes(),
        }
        for k, level in enumerate((*latent.projections, *latent.grammars)):
            parts |= {f"{name}{k}": getattr(level, name).astype(kind).tobytes() for name, kind in _SUBSYMBOLS.items()}
    with io.BytesIO() as stream:
        with zipfile.ZipFile(stream, "w") as archive:
            for name, data in parts.items():
                # A bare ZipInfo has a fixed date, so the same model is always the same bytes.
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 3)
        return stream.getvalue()


def read_model(path: str | os.PathLike[str]) -> tuple[Rules, Trained, bool]:
    """Load a model: its rules, the rest of it, and whether it tokenizes running text.

    Raises:
        GrammarError: if the file is no model, is damaged, or has a newer format.
    """
    name = os.fspath(path)
    try:
        with open_bytes(name) as stream, zipfile.ZipFile(stream) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
                raise GrammarError(f"{name}: a model may unpack to at most {MOST_BYTES >> 30} GiB")
            header = json.loads(archive.read(_HEADER)) if _HEADER in archive.namelist() else None
            if not isinstance(header, dict) or header.get("format") != FORMAT:
                raise GrammarError(f"{name}: this is a zip archive, but no model; `deductive train` writes those")
            if header["version"] not in range(1, VERSION + 1):
                raise GrammarError(f"{name}: this model has format version {header['version']}; upgrade deductive")
            return *_unpacked(header, archive), bool(header["tokenizes"])
    except GrammarError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, LookupError, RuntimeError, TypeError, ValueError):
        raise GrammarError(f"{name}: no model, or a truncated or damaged one; a text grammar ends in .gr") from None


def _need(*conditions: object) -> None:
    """Raise `ValueError` unless all conditions hold. Kernels check no bounds, so a file is checked in full."""
    if not all(conditions):
        raise ValueError


def _within(numbers: Any, least: int, end: float) -> bool:
    return bool(((least <= numbers) & (numbers < end)).all())


def _unpacked(header: dict[str, Any], archive: zipfile.ZipFile) -> tuple[Rules, Trained]:
    """Read and validate the arrays of a model's archive."""

    def integers(name: str) -> Any:
        return np.frombuffer(archive.read(name), "<i4").astype(np.int64)

    _need(all(type(header[name]) is kind for name, kind in _SETTINGS.items()), header["model"] in MODELS)
    _need(re.fullmatch(_STRATEGY, header["strategy"]))
    phrases, words = tuple(header["nonterminals"]), tuple(header["terminals"])
    texts = phrases, words, header["shown"].values(), header["usual_tags"].values()
    _need(all({*map(type, strings)} <= {str} for strings in texts), START in phrases, ANY_WORD in words)
    _need(len({*phrases}) == len(phrases), len({*words}) == len(words))
    parents, lengths, children = map(integers, ("parents", "lengths", "children"))
    weights = np.frombuffer(archive.read("weights"), "<f8").copy()
    _need(len(parents) == len(lengths) == len(weights), lengths.sum() == len(children), _within(lengths, 1, 3))
    _need(_within(parents, 0, len(phrases)), _within(children, 0, len(phrases) + len(words)))
    _need(((weights > 0) & (weights <= 1)).all(), _within(children[np.repeat(lengths == 2, lengths)], 0, len(phrases)))
    head_words = None
    if header["model"] == "lexicalized":
        classes, events, uses = integers("classes"), integers("events").reshape(4, -1), integers("uses").reshape(6, -1)
        _need(len(classes) == len(phrases), _within(classes, 0, len(phrases)), _within(events, NO_CHILD, len(phrases)))
        _need(_within(uses[0], 0, events.shape[1]), (uses[5] > 0).all())
        head_words = HeadWords(classes, events.T, uses.T)
    rules = Rules(phrases, words, parents, lengths, children, weights, np.log(weights))
    latent = None
    if header["model"] == "latent":
        blocks, owners, coarse = integers("blocks"), integers("block_parents"), header["projections"]
        _need(len(blocks) == len(parents), _within(blocks, 0, len(owners)), _within(owners, 0, len(phrases)))
        _need(coarse >= 0, header["grammars"] > 0, len(owners) >= 3 * len(phrases))
        levels = [_subsymbols(archive, k, rules, blocks, owners) for k in range(coarse + header["grammars"])]
        latent = Latent(blocks, owners, tuple(levels[:coarse]), tuple(levels[coarse:]))
    return rules, Trained(**{name: header[name] for name in _SETTINGS}, head_words=head_words, latent=latent)


def _subsymbols(archive: zipfile.ZipFile, number: int, rules: Rules, blocks: Ids, owners: Ids) -> Subsymbols:
    """Read and validate one level of a latent model. `owners` has the parent of each block."""
    widths, rows, left, right, factors = (
        np.frombuffer(archive.read(f"{n}{number}"), t) for n, t in _SUBSYMBOLS.items()
    )
    widths, rows = widths.astype(np.int64), rows.astype(np.int64)
    _need(len(widths) == len(rules.nonterminals), _within(widths, 1, 257), len(rows) == len(owners), rows.min() > 0)
    _need(len(left) == len(right) == rows.sum(), len(factors) == rows @ widths[owners], _within(factors, 0, 1e30))
    _need((widths[owners[blocks]] == widths[rules.parents]).all())
    firsts, every = np.cumsum(rows) - rows, np.append(widths, np.ones(len(rules.terminals), np.int64))
    second = np.where(rules.lengths == 2, every[rules.children[rules.offsets + rules.lengths - 1]], 1)
    _need((np.maximum.reduceat(left, firsts)[blocks] < every[rules.children[rules.offsets]]).all())
    _need((np.maximum.reduceat(right, firsts)[blocks] < second).all())
    return Subsymbols(widths, rows, left, right, factors)
