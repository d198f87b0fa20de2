"""Refuses an input that could be meant either as facts or as a table of weights."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deductive.engine.inputs.vocabulary import Vocabularies
from deductive.errors import InputError
from deductive.logic.rules import Relation
from deductive.logic.sorts import Numeric


def could_be_facts(relation: Relation, array: NDArray[Any], vocabularies: Vocabularies) -> bool:
    """Whether an array with an axis for each field also has the type and the shape of a list of facts."""
    arity = len(relation.sorts)
    if array.dtype.kind not in "iu" or not array.size or array.ndim != arity:
        return False
    if not (arity == 1 or (arity == 2 and array.shape[1] == 2)):
        return False
    rows = array.reshape(-1, arity)
    for field in relation.label_fields:
        vocabulary = vocabularies[relation.sorts[field]]
        if vocabulary.listed and all(vocabulary.find(number) is None for number in rows[:, field].tolist()):
            return False
    return True


def facts_or_weights(relation: Relation, array: NDArray[Any]) -> InputError:
    """The error for an array that `could_be_facts`."""
    name, listed = relation.name, reprlib.repr(array.tolist())
    facts = f"{name}={array.item()}" if array.size == 1 else f"{name}=array.tolist()"
    return InputError(
        f"the input {relation} is the integer array {listed}, which could be facts or weights. For facts, write "
        f"{facts}; for a weight at each index, give floats, as in {name}=np.asarray(array, float)"
    )


def check_listed_facts(relation: Relation, rows: list[Any], vocabularies: Vocabularies) -> None:
    """Raise `InputError` for a list of facts that was more likely meant as weights or as a mask.

    That is a list with only floats and truth values in it, none of which is a known label.
    """
    arity = len(relation.sorts)
    table = [row if isinstance(row, tuple) else (row,) for row in rows]
    if not arity or not table or any(len(row) != arity for row in table):
        return
    for field, sort in enumerate(relation.sorts):
        if not all(isinstance(row[field], bool | np.bool_ | float | np.floating) for row in table):
            return
        if not isinstance(sort, Numeric) and any(vocabularies[sort].find(row[field]) is not None for row in table):
            return
    raise InputError(
        f"the input {relation} is a list of floats or truth values, {reprlib.repr(rows)}, but a list is a list of "
        f"facts. Give weights or a mask as a NumPy array, {relation.name}=np.array(…); give positions as integers, "
        "and labels like these as a set"
    )
