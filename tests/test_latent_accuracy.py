"""Floors on the F1 of latent models, a little below what they score, so that a loss of accuracy is noticed."""

import pytest

from deductive import Grammar, train
from deductive.treebank import clean, read_trees
from deductive.workbench.sweeping import sweep
from tests.support import SHARED, needs_shared

pytestmark = [pytest.mark.slow, needs_shared]


def gum(name):
    return [clean(tree) for tree in read_trees(SHARED / f"data/gum/{name}.mrg.gz")]


def scores_on_every_third_dev_tree(model):
    (trial,) = sweep(model, gum("dev")[::3], [None])
    return trial.scores


def test_the_bundled_model():
    scores = scores_on_every_third_dev_tree(Grammar.english())
    assert scores.failed == 0
    assert scores.f1 >= 80.3  # It scores 80.8.


def test_a_newly_trained_model():
    scores = scores_on_every_third_dev_tree(train(gum("train-cc-by"), "latent", cycles=3, jobs=1))
    assert scores.failed == 0
    assert scores.f1 >= 77.5  # It scores 78.5, and rounding makes training differ between processors.
