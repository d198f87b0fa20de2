"""Strategies: the order in which items are proved, which are pruned, and what happens if pruning loses every proof."""

from deductive.strategies.astar import AStar
from deductive.strategies.beam import Beam
from deductive.strategies.bestfirst import BestFirst
from deductive.strategies.coarse_to_fine import CoarseToFine
from deductive.strategies.exhaustive import Exhaustive
from deductive.strategies.filter import Filter
from deductive.strategies.priority import Priority
from deductive.strategies.spelling import as_strategy
from deductive.strategies.strategy import CellFilter, Strategy
from deductive.strategies.topk import TopK

__all__ = [
    "AStar",
    "Beam",
    "BestFirst",
    "CellFilter",
    "CoarseToFine",
    "Exhaustive",
    "Filter",
    "Priority",
    "Strategy",
    "TopK",
    "as_strategy",
]
