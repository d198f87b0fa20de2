"""What is dropped from the chart, and what happens when too much was."""

from deductive.strategies.beam import Beam
from deductive.strategies.exhaustive import Exhaustive
from deductive.strategies.spelling import as_strategy
from deductive.strategies.strategy import CellFilter, Strategy
from deductive.strategies.topk import TopK

__all__ = ["Beam", "CellFilter", "Exhaustive", "Strategy", "TopK", "as_strategy"]
