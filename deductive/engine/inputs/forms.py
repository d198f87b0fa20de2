"""Reads the forms in which users give an input: dicts, sets, arrays and token lists."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deductive._util.limits import LARGEST_LOG_WEIGHT, LARGEST_NUMBER
from deductive.engine.inputs.ambiguity import check_listed_facts, could_be_facts, facts_or_weights
from deductive.engine.inputs.arrays import as_array, holds_arrays, is_array, without_arrays
from deductive.engine.inputs.facts import AnyFacts, Facts, Form, Grid, Tokens
from deductive.engine.inputs.vocabulary import Vocabularies
from deductive.errors import InputError
from deductive.logic.rules import Relation
from deductive.logic.sorts import Number, Numeric, Sort


@frozen
class LogWeights:
    """Marks an input as holding natural logarithms of weights, such as a neural model's scores.

    Args:
        weights: a dict from facts to log weights, or an array or a tensor with an axis for each field. A log weight of
            -inf means that there is no such fact.
    """

    weights: object


def read_input(
    relation: Relation, given: object, vocabularies: Vocabularies, numeric: bool
) -> tuple[AnyFacts, dict[Sort, int]]:
    """Read an input in any form. Return its facts of nonzero weight, and its largest position of each sort.

    New labels are added to `vocabularies`. If `numeric`, weights must be finite numbers of at least zero; otherwise
    they are left for the semiring's `lift` to interpret.

    Raises:
        InputError: if the input does not fit the relation, has a bad weight, or could be read in two ways.
    """
    given = _without_tensors(relation, given)
    if isinstance(given, np.ndarray) and could_be_facts(relation, given, vocabularies):
        raise facts_or_weights(relation, given)
    if isinstance(given, (list, tuple, str)) and _takes_tokens(relation):
        try:
            ids = vocabularies[relation.sorts[0]].ids(given)
            return Tokens(ids, len(relation.sorts)), {relation.sorts[1]: len(given)}
        except TypeError:  # a token with alternatives is a dict, which cannot be looked up
            pass
    if numeric and (grid := _as_grid(relation, given, vocabularies, may_add_labels=True)):
        return grid
    logarithmic = isinstance(given, LogWeights)
    if isinstance(given, LogWeights):
        given = given.weights
    if isinstance(given, np.ma.MaskedArray) or (numeric and isinstance(given, np.ndarray) and np.iscomplexobj(given)):
        raise InputError(f"the input {relation} is a masked or complex array: give a plain one, with zero for no fact")
    sizes: dict[Sort, int] = {}
    if isinstance(given, Facts):
        facts = _checked_columns(relation, given, vocabularies)
    elif isinstance(given, np.ndarray):
        facts = _from_array(relation, given, vocabularies, logarithmic)
        for field in relation.position_fields:
            sizes[relation.sorts[field]] = max(given.shape[field] - 1, sizes.get(relation.sorts[field], 0))
    elif isinstance(given, (list, tuple, str)) and _takes_tokens(relation):
        sizes[relation.sorts[1]] = len(given)
        facts = _from_mapping(relation, _alternatives(given, len(relation.sorts)), vocabularies, logarithmic)
    elif isinstance(given, Mapping):
        facts = _from_mapping(relation, given, vocabularies, logarithmic)
    else:
        rows = given if isinstance(given, Iterable) and not _is_one_fact(given, relation) else [given]
        keys = list(map(_as_key, without_arrays(list(rows))))
        if isinstance(given, list | tuple):
            check_listed_facts(relation, keys, vocabularies)
        facts = Facts(_from_mapping(relation, dict.fromkeys(keys), vocabularies, False).columns)
    if len(facts.columns):
        for field in relation.position_fields:
            sort, positions = relation.sorts[field], facts.columns[:, field]
            if positions.min() < 0:
                raise InputError(f"the input {relation} has the position {positions.min()}: positions start at 0")
            sizes[sort] = max(int(positions.max()), sizes.get(sort, 0))
    form = Form(given.shape if isinstance(given, np.ndarray) else (len(facts.columns),), facts.logarithmic)
    return _nonzero(relation, facts, numeric, form), sizes


def _without_tensors(relation: Relation, given: object) -> object:
    """The input with NumPy arrays for tables of weights, and with Python's own values for tokens and single facts."""
    if isinstance(given, LogWeights):
        return given if isinstance(given.weights, Mapping) else LogWeights(as_array(given.weights))
    if not is_array(given):
        return without_arrays(given) if _takes_tokens(relation) else given
    array = as_array(given)
    is_one_value = array.ndim == 0 and len(relation.sorts) > 0
    return array.tolist() if is_one_value or (array.ndim == 1 and _takes_tokens(relation)) else array


def read_quickly(
    relation: Relation, given: object, vocabularies: Vocabularies, numeric: bool
) -> tuple[AnyFacts, dict[Sort, int]] | None:
    """A fast path for `read_input` that never adds a label. It returns None for an input that it cannot read.

    It reads known tokens, one fact of positions, a range of positions, and an array of weights.
    """
    if isinstance(given, (list, tuple, str)) and _takes_tokens(relation):
        try:
            ids = vocabularies[relation.sorts[0]].known_ids(given)
        except (KeyError, TypeError):
            return None
        return Tokens(ids, len(relation.sorts)), {relation.sorts[1]: len(ids)}
    arity = len(relation.sorts)
    if len(relation.position_fields) == arity > 0:
        if type(given) is int and arity == 1 and given >= 0:
            return _one_fact(relation, (given,))
        if type(given) is tuple and len(given) == arity > 1 and all(type(n) is int and n >= 0 for n in given):
            return _one_fact(relation, given)
        if type(given) is range and arity == 1 and given.start == 0 < given.stop < 1 << 12 and given.step == 1:
            return positions_between(0, given.stop), {relation.sorts[0]: given.stop - 1}
    return _as_grid(relation, given, vocabularies, may_add_labels=False) if numeric else None


def _as_grid(
    relation: Relation, given: object, vocabularies: Vocabularies, may_add_labels: bool
) -> tuple[Grid, dict[Sort, int]] | None:
    """Read an array of weights as a `Grid`, or return None to leave it to the general path and its errors.

    The input must have positions, the weights must be valid, and a label's index in the array must be its id.
    """
    array, sorts = given.weights if isinstance(given, LogWeights) else given, relation.sorts
    if not (type(array) is np.ndarray and array.ndim == len(sorts) and array.size and array.dtype.kind in "fiub"):
        return None
    if not relation.position_fields or Number in sorts or array.dtype.itemsize > 8:
        return None
    if array is given and could_be_facts(relation, array, vocabularies):
        return None
    for field in relation.label_fields:
        vocabulary, indices = vocabularies[sorts[field]], range(array.shape[field])
        if vocabulary.listed != len(indices):
            if vocabulary.listed or not may_add_labels or vocabulary.ids(indices) != list(indices):
                return None
            vocabulary.is_indexed = True
    # A copy, since a chart may read it again after the caller has reused the array.
    logs: NDArray[Any] = array.astype(
        np.float32 if array.dtype == np.float32 and array is not given else np.float64, order="C"
    )
    if array is given:
        with np.errstate(divide="ignore", invalid="ignore"):
            np.log(logs, out=logs)
    elif array.dtype.itemsize == 8 and logs.item(logs.argmin()) < -LARGEST_LOG_WEIGHT:
        logs = _raised_into_range(logs)
    sizes = _sizes(relation, tuple([logs.shape[field] - 1 for field in relation.position_fields]))
    return (grid, sizes) if (grid := Grid(logs, array is not given)).highest <= LARGEST_LOG_WEIGHT else None


def _raised_into_range(logs: NDArray[Any]) -> NDArray[Any]:
    """Raise finite log weights to at least -LARGEST_LOG_WEIGHT, and keep -inf as it is.

    Users mask scores with numbers such as float64's least, two of which would add up to -inf.
    """
    too_low = logs < -LARGEST_LOG_WEIGHT
    too_low &= logs != -np.inf
    return np.where(too_low, -LARGEST_LOG_WEIGHT, logs) if np.count_nonzero(too_low) else logs


@lru_cache(maxsize=1024)
def _sizes(relation: Relation, largest: tuple[int, ...]) -> dict[Sort, int]:
    """The largest position of each sort, given that of each position field."""
    return dict(sorted(zip(relation.position_sorts, largest, strict=True), key=itemgetter(1)))


@lru_cache(maxsize=1024)
def _one_fact(relation: Relation, positions: tuple[int, ...]) -> tuple[Facts, dict[Sort, int]]:
    return Facts(np.array([positions]), np.ones(1, bool)), _sizes(relation, positions)


@lru_cache(maxsize=256)
def positions_between(first: int, end: int) -> Facts:
    """The unweighted facts for the positions in `range(first, end)`."""
    return Facts(np.arange(first, end)[:, None], np.ones(end - first, bool))


@cache
def _takes_tokens(relation: Relation) -> bool:
    """Whether a token sequence can stand for the input: it has a label, and one or two positions of one sort."""
    fields = relation.label_fields, relation.position_fields
    return fields in [((0,), (1,)), ((0,), (1, 2))] and len(set(relation.sorts)) == 2


def _alternatives(tokens: Sequence[Any], arity: int) -> dict[tuple[Any, ...], Any]:
    """The weighted facts for a token sequence in which a token may be a dict from labels to weights."""
    if wrong := [token for token in tokens if not isinstance(token, Hashable | Mapping)]:
        raise InputError(f"the token {reprlib.repr(wrong[0])} is neither a hashable label nor a dict of alternatives")
    return {
        (label, start, start + 1)[:arity]: weight
        for start, token in enumerate(tokens)
        for label, weight in (token.items() if isinstance(token, Mapping) else [(token, True)])
    }


def _is_one_fact(given: Iterable[object], relation: Relation) -> bool:
    """Whether an iterable is a single fact, such as a string or a tuple of fields, and not a collection of them."""
    if isinstance(given, tuple) and len(given) == len(relation.sorts) > 1:
        return not all(isinstance(field, list | tuple) for field in given)
    return isinstance(given, str)


def _as_key(row: object) -> Any:
    return tuple(row) if isinstance(row, list) else row


def _other_than_integers(values: list[Any]) -> list[Any]:
    return [value for value in values if type(value) is not int and not isinstance(value, Integral)]


def _from_mapping(relation: Relation, given: Mapping[Any, Any], vocabularies: Vocabularies, logarithmic: bool) -> Facts:
    arity = len(relation.sorts)
    rows = [key if isinstance(key, tuple) and (arity != 1 or len(key) == 1) else (key,) for key in given]
    rows, columns = without_arrays(rows), np.empty((len(rows), arity), np.int64)
    if wrong := [row for row in rows if len(row) != arity]:
        raise InputError(f"the fact {wrong[0]!r} does not fit the input {relation}: it needs {arity} fields")
    for field, sort in enumerate(relation.sorts):
        values = [row[field] for row in rows]
        if isinstance(sort, Numeric) and (wrong := _other_than_integers(values)):
            raise InputError(
                f"the input {relation} has {wrong[0]!r} as a {sort.name.lower()}, which is no integer; "
                "a list is a list of facts, and a table of weights is a NumPy array"
            )
        if isinstance(sort, Numeric) and abs(furthest := max(values, key=abs, default=0)) > LARGEST_NUMBER:
            raise InputError(f"the input {relation} has the number {furthest}, and the limit is ±2^56")
        columns[:, field] = values if isinstance(sort, Numeric) else vocabularies[sort].ids(values)
    weights = list(given.values())
    if holds_arrays(weights):
        # A user's semiring may have arrays as its weights, but one without axes is a number.
        weights = [
            without_arrays(weight) if is_array(weight) and as_array(weight).ndim == 0 else weight for weight in weights
        ]
    return Facts(columns, np.fromiter(weights, object, len(rows)), logarithmic)


def _from_array(relation: Relation, given: NDArray[Any], vocabularies: Vocabularies, logarithmic: bool) -> Facts:
    if given.ndim != len(relation.sorts):
        advice = "" if logarithmic or given.dtype.kind not in "iu" else "; if it holds facts, give array.tolist()"
        if advice and given.shape == (len(relation.sorts),):
            advice = f"; if it is one fact, give the tuple {tuple(given.tolist())}"
        raise InputError(f"the input {relation} needs an array of {len(relation.sorts)} axes, not {given.ndim}{advice}")
    columns = np.indices(given.shape, np.int64).reshape(given.ndim, given.size).T
    for field in relation.label_fields:
        vocabulary, length = vocabularies[relation.sorts[field]], given.shape[field]
        if not vocabulary.listed:
            vocabulary.is_indexed = True
            columns[:, field] = np.array(vocabulary.ids(range(length)), np.int64)[columns[:, field]]
        elif length != vocabulary.listed:
            raise InputError(f"axis {field} of {relation} has {length} entries for {vocabulary.listed} labels")
    return Facts(columns, given.flatten(), logarithmic)


def read_table(relation: Relation, given: object, vocabularies: Vocabularies) -> NDArray[Any] | None:
    """Return an estimate's table as it was given, if it is an array of valid weights over the solver's `labels`.

    Otherwise return None, and the table must be read as facts.
    """
    shape = tuple(vocabularies[sort].listed for sort in relation.sorts)
    if not isinstance(given, np.ndarray) or given.dtype.kind != "f" or given.shape != shape or not given.size:
        return None
    return given if given.min() >= 0 and given.max() < np.inf else None


def _checked_columns(relation: Relation, facts: Facts, vocabularies: Vocabularies) -> Facts:
    """A copy of a user's `Facts`, after checking their shape and their label indices."""
    columns, arity = facts.columns, len(relation.sorts)
    if columns.ndim == 1 and (arity == 1 or not columns.size):
        columns = columns.reshape(len(columns), arity)
    are_integers = columns.dtype.kind in "iu" or not columns.size
    if facts.weights.ndim != 1 or columns.shape != (len(facts.weights), arity) or not are_integers:
        raise InputError(
            f"the input {relation} needs a row of {arity} integers for each weight, but its Facts have rows of shape "
            f"{columns.shape} and type {columns.dtype}, and weights of shape {facts.weights.shape}"
        )
    for field in relation.label_fields:
        ids = columns[:, field]
        if len(ids) and (ids.min() < 0 or ids.max() >= vocabularies[relation.sorts[field]].listed):
            raise InputError(
                f"column {field} of {relation} has an index beyond the solver's list: "
                f"give it labels={{{relation.sorts[field].name}: […]}}"
            )
    return Facts(columns.astype(np.int64), facts.weights.copy(), facts.logarithmic)


def _only(facts: Facts, weights: NDArray[Any], keep: NDArray[np.bool_], form: Form) -> Facts:
    """The facts where `keep` is true, with these weights, and a form that records where the others were."""
    if keep.all():
        return Facts(facts.columns, weights, facts.logarithmic, form=form)
    form = form._replace(places=np.flatnonzero(keep), zeros=facts.columns[~keep])
    return Facts(facts.columns[keep], weights[keep], facts.logarithmic, form=form)


def _nonzero(relation: Relation, facts: Facts, numeric: bool, form: Form) -> Facts:
    """Check the weights, and drop the facts of weight zero. Weights that only `lift` can read are left alone."""
    if facts.weights.dtype.kind == "b" and not facts.logarithmic:
        return _only(facts, facts.weights, facts.weights, form)
    if not numeric and not facts.logarithmic:
        return facts
    try:
        weights = facts.weights.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the input {relation} has a weight that is no number: {error}") from None
    if facts.logarithmic:
        if not (valid := weights <= LARGEST_LOG_WEIGHT).all():
            raise InputError(
                f"the input {relation} has the log weight {weights[~valid][0]}: a log weight is a number of at most "
                f"{LARGEST_LOG_WEIGHT:g}, or -inf for no fact"
            )
        return _only(facts, _raised_into_range(weights), weights > -np.inf, form)
    if not (valid := (weights >= 0) & (weights < np.inf)).all():
        raise InputError(
            f"the input {relation} has the weight {weights[~valid][0]}: weights are finite and at least 0; "
            "give scores and negated costs as LogWeights(…)"
        )
    return _only(facts, weights, weights > 0, form)
