"""CCG and LCFRS on the agenda, against the interpreter and against NLTK."""

import importlib.util
import math
from collections.abc import Iterator
from functools import partial

from benchmarks.report import Result
from benchmarks.timing import race
from examples import ccg, lcfrs

CLAUSE = "the old man saw the report that Alice wrote and Bob said the woman liked in the park with a telescope"
CCG_SENTENCES = [CLAUSE.split(), f"{CLAUSE} and {CLAUSE}".split()]
LCFRS_DEPTHS = (4, 12)
# Our side is too quick for the clock otherwise.
REPEATS = 20


def _against(what: str, ours: partial, theirs: partial, name: str, rounds: int) -> tuple[Result, object, object]:
    seconds, ratio, found, expected = race(lambda: [ours() for _ in range(REPEATS)][-1], theirs, rounds)
    speed = REPEATS / ratio
    return (
        Result(what, f"{1e3 * seconds / REPEATS:.2f} ms", f"{speed:,.0f}x {name}", "≥ 100x", speed >= 100),
        found,
        expected,
    )


def against_interpreter(rounds: int) -> Iterator[Result]:
    problems = [("CCG", ccg, tokens) for tokens in CCG_SENTENCES]
    for name, example, tokens in problems + [("LCFRS", lcfrs, lcfrs.sentence(depth)) for depth in LCFRS_DEPTHS]:
        ours, theirs = (partial(example.run, example.make_solver(backend=b), tokens) for b in (None, "interpreter"))
        result, found, expected = _against(f"{name}, {len(tokens)} words", ours, theirs, "the interpreter", rounds)
        yield result._replace(met=result.met and math.isclose(found.value, expected.value))


def against_nltk(rounds: int) -> Iterator[Result]:
    """NLTK has the same lexicon and combinators, and only fills its chart: its trees are not asked for."""
    if importlib.util.find_spec("nltk") is None:
        yield Result("NLTK's CCGChartParser", "not installed", "", "the bench extra", False)
        return
    from nltk.ccg import chart, combinator, lexicon

    entries = lexicon.fromstring("\n".join([":- S, NP, N", *(f"{word} => {label}" for word, label in ccg.LEXICON)]))
    composition = map(chart.BinaryCombinatorRule, (combinator.ForwardComposition, combinator.BackwardComposition))
    parser = chart.CCGChartParser(entries, [*chart.ApplicationRuleSet, *composition, *chart.TypeRaiseRuleSet])
    for tokens in CCG_SENTENCES:
        ours, theirs = partial(ccg.run, ccg.make_solver(), tokens), partial(parser.parse, tokens)
        yield _against(f"CCG, {len(tokens)} words", ours, theirs, "NLTK", rounds)[0]
