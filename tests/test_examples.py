"""The example systems against brute force."""

import itertools
import math
import random
import runpy

import numpy as np
import pytest

from deductive import Solver
from examples import edit_distance, eisner, hmm_tagging, rna_folding
from tests.support import ROOT, same, totals

pytestmark = pytest.mark.slow

SEMIRINGS = ("viterbi", "inside", "count")


def structures(sequence, start, end):
    """By what the first base does, which is not how the rules go about it."""
    if start >= end:
        yield frozenset()
        return
    yield from structures(sequence, start + 1, end)
    for partner in range(start + rna_folding.SHORTEST_LOOP + 1, end):
        if sequence[start] + sequence[partner] in rna_folding.PAIR_SCORES:
            parts = itertools.product(structures(sequence, start + 1, partner), structures(sequence, partner + 1, end))
            yield from (inner | rest | {(start, partner)} for inner, rest in parts)


@pytest.mark.parametrize("length", [0, 1, 5, 9, 14, 19])
def test_rna_folding(length):
    sequence = "".join(random.Random(length).choices("ACGU", k=length))
    scores = {
        pairs: sum(rna_folding.PAIR_SCORES[sequence[a] + sequence[b]] for a, b in pairs)
        for pairs in structures(sequence, 0, length)
    }
    for semiring in SEMIRINGS:
        chart = rna_folding.run(rna_folding.make_solver(semiring, backend="dense"), sequence)
        assert chart.value == same(totals(list(scores.values()))[semiring])
    best = rna_folding.run(rna_folding.make_solver(), sequence)
    assert scores[frozenset(best.proof().uses(rna_folding.stem))] == same(best.value)


def is_projective_tree(heads):
    def ancestors(word):
        for _ in heads:
            word = heads.get(word, 0)
            yield word

    between = ((head, k) for word, head in heads.items() for k in range(min(word, head) + 1, max(word, head)))
    return all(0 in ancestors(word) for word in heads) and all(head in ancestors(k) for head, k in between)


@pytest.mark.parametrize("length", range(6))
def test_eisner(length):
    arcs = np.random.default_rng(length).normal(size=(length + 1, length + 1)) * 5
    choices = (dict(enumerate(heads, 1)) for heads in itertools.product(range(length + 1), repeat=length))
    scores = {
        frozenset(heads.items()): sum(arcs[head, word] for word, head in heads.items())
        for heads in filter(is_projective_tree, choices)
    }
    for semiring in SEMIRINGS:
        chart = eisner.run(Solver(eisner.eisner, semiring=semiring, backend="dense"), arcs)
        assert chart.value == same(totals(list(scores.values()))[semiring])
    best = eisner.run(Solver(eisner.eisner), arcs)
    assert scores[frozenset(eisner.heads(best).items())] == same(best.value)


def vowels_are_alike(old, new):
    return 0 if old == new else 0.5 if {old, new} <= set("ae") else 1.5


def alignment_costs(old, new):
    if old and new:
        yield from (vowels_are_alike(old[0], new[0]) + rest for rest in alignment_costs(old[1:], new[1:]))
    if old:
        yield from (1 + rest for rest in alignment_costs(old[1:], new))
    if new:
        yield from (1 + rest for rest in alignment_costs(old, new[1:]))
    if not old and not new:
        yield 0


@pytest.mark.parametrize("lengths", [(0, 0), (0, 3), (4, 0), (1, 1), (5, 6), (2, 12), (11, 3)])
def test_edit_distance(lengths):
    rng = random.Random(sum(lengths))
    old, new = ("".join(rng.choices("aent", k=length)) for length in lengths)
    expected = totals([-cost for cost in alignment_costs(old, new)])
    for semiring in reversed(SEMIRINGS):
        solver = edit_distance.make_solver("aent", vowels_are_alike, semiring=semiring, backend="dense")
        chart = edit_distance.run(solver, old, new)
        assert chart.value == same(expected[semiring])
    above, below = edit_distance.alignment(chart, old, new)
    assert (above.replace("-", ""), below.replace("-", "")) == (old, new)
    assert -sum(1 if "-" in pair else vowels_are_alike(*pair) for pair in zip(above, below, strict=True)) == same(
        chart.value
    )


def test_long_strings():
    rng = random.Random(0)
    old, new = ("".join(rng.choices("ab", k=length)) for length in (700, 650))
    row = list(range(len(new) + 1))
    for i, letter in enumerate(old, 1):
        above, row = row, [i]
        for j, other in enumerate(new):
            row.append(min(above[j] + (letter != other), above[j + 1] + 1, row[-1] + 1))
    assert edit_distance.run(edit_distance.make_solver("ab"), old, new).value == same(-float(row[-1]))
    delannoy = sum(math.comb(700, k) * math.comb(650, k) * 2**k for k in range(651))
    assert edit_distance.run(edit_distance.make_solver("ab", semiring="count"), old, new).value == delannoy


@pytest.mark.parametrize(
    ("name", "printed"), [("rna_folding", "score 67"), ("eisner", "with <- cat"), ("edit_distance", "distance 5")]
)
def test_each_runs_as_a_script(name, printed, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize("semiring", SEMIRINGS[:2])
def test_hmm_tagging(semiring):
    tables, labels = hmm_tagging.train(hmm_tagging.TAGGED)
    tags, words = labels.values()
    sentences = [text.split() for text in ("fish", "they can fish", "time flies like", "the old man .")]
    solver = Solver(hmm_tagging.hmm, tables, semiring=semiring, labels=labels)
    for tokens, chart in zip(sentences, solver.run_all(map(hmm_tagging.inputs, sentences)), strict=True):
        logs = {
            tuple(tags[tag] for tag in path): math.log(
                tables["first"][path[0]]
                * math.prod(tables["move"][pair] for pair in itertools.pairwise(path))
                * math.prod(tables["emit"][tag, words.index(token)] for tag, token in zip(path, tokens, strict=True))
            )
            for path in itertools.product(range(len(tags)), repeat=len(tokens))
        }
        assert chart.value == same(totals(list(logs.values()))[semiring])
        assert semiring == "inside" or logs[tuple(hmm_tagging.best_tags(chart))] == same(chart.value)
