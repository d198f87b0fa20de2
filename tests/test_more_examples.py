"""The further examples against brute force. A dense system compiles only Viterbi; the interpreter does the rest."""

import math
import random
import runpy
from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import permutations, product

import pytest

from deductive import Parser, Tree
from deductive.semirings import broken_laws
from examples import ccg, custom_agenda, custom_semiring, lattice, lcfrs, left_corner, shortest_paths
from examples import inversion_transduction as itg
from tests.brute_force import all_trees, log_weight, random_grammar, totals_by_height
from tests.support import ENGLISH, ROOT, command, grammar, same, totals

pytestmark = pytest.mark.slow

SEMIRINGS = ("viterbi", "inside", "count")


def options(semiring):
    return {"semiring": semiring, "backend": None if semiring == "viterbi" else "interpreter"}


def plain(label):
    """A category as nested tuples: result, slash, argument."""
    if isinstance(label, str):
        return label
    return plain(label.parts[0]), "/" if label.constructor is ccg.over else "\\", plain(label.parts[1])


def combinations(left, right):
    for functor, other, slash in ((left, right, "/"), (right, left, "\\")):
        if isinstance(functor, tuple) and functor[1] == slash:
            if functor[2] == other:
                yield functor[0], 1
            if isinstance(other, tuple) and other[:2] == (functor[2], slash):
                yield (functor[0], slash, other[2]), 0.5


@cache
def ccg_derivations(tokens):
    """One category and weight for each derivation, unpacked."""
    found = [(plain(label), weight) for (token, label), weight in ccg.LEXICON.items() if (token,) == tokens]
    for cut in range(1, len(tokens)):
        for (left, x), (right, y) in product(ccg_derivations(tokens[:cut]), ccg_derivations(tokens[cut:])):
            found += [(label, x * y * cost) for label, cost in combinations(left, right)]
    verb_phrase = ("S", "\\", "NP")
    raised = {("S", "/", verb_phrase): 0.3, (verb_phrase, "\\", (verb_phrase, "/", "NP")): 0.1}
    return found + [(high, x * cost) for label, x in found if label == "NP" for high, cost in raised.items()]


@pytest.mark.parametrize(
    ("sentence", "grammatical"),
    [
        ("Alice slept", True),
        ("Bob saw the man with a telescope", True),
        ("the dog that Alice said Bob liked slept", True),
        ("Alice wrote and Bob read the report", True),
        ("Alice watched Bob in Paris yesterday", True),
        ("the dog that Alice liked Bob slept", False),
        ("slept Alice", False),
    ],
)
def test_ccg(sentence, grammatical):
    tokens = sentence.split()
    expected = totals([math.log(weight) for label, weight in ccg_derivations(tuple(tokens)) if label == "S"])
    assert expected["boolean"] == grammatical
    for semiring in SEMIRINGS:
        assert ccg.run(ccg.make_solver(semiring=semiring), tokens).value == same(expected[semiring])


def test_reading_categories():
    assert ccg.category(r"(S\NP)/NP") == ccg.category(r"S\NP/NP") == ccg.over(ccg.under("S", "NP"), "NP")
    assert ccg.category(r"S/(S\NP)") == ccg.over("S", ccg.under("S", "NP"))


# What each kind of rule makes of its children's strings.
YIELDS = {
    "join": lambda x, y: (x + y,),
    "close": lambda x, y: (x + y,),
    "wrap": lambda x, z, y: (x + y + z,),
    "pair": lambda x, y: (x, y),
    "prefix": lambda x, y, z: (x + y, z),
    "infix": lambda x, z, y: (x, y + z),
    "cross": lambda x, u, y, v: (x + y, u + v),
}


def lcfrs_derivations(tokens):
    """Generates tuples of strings from the grammar, and knows no positions."""
    pieces = {tuple(tokens[start:end]) for end in range(len(tokens) + 1) for start in range(end)}

    @cache
    def generate(symbol, size):
        found = [(((w,),), x) for (tag, w), x in lcfrs.GRAMMAR["lexical"].items() if tag == symbol and size == 1]
        for kind, compose in YIELDS.items():
            for (parent, *children), weight in lcfrs.GRAMMAR[kind].items():
                shares = [(size,)] if len(children) == 1 else [(k, size - k) for k in range(1, size)]
                for sizes in shares if parent == symbol else ():
                    for chosen in product(*map(generate, children, sizes)):
                        strings = [string for parts, _ in chosen for string in parts]
                        found.append((compose(*strings), weight * math.prod(x for _, x in chosen)))
        return [(parts, weight) for parts, weight in found if pieces.issuperset(parts)]

    return [math.log(weight) for _, weight in generate("CP", len(tokens))]


@pytest.mark.parametrize(
    ("tokens", "count"),
    [
        *[(lcfrs.sentence(depth), 2 ** (depth + 1)) for depth in range(3)],
        (["dat", "de", "buren", "zag", "die", "lachen"], 1),
        (["dat", "Jan", "Piet", "Marie", "zag", "zwemmen"], 0),
    ],
)
def test_lcfrs(tokens, count):
    expected = totals(lcfrs_derivations(tokens))
    assert expected["count"] == count
    for semiring in SEMIRINGS:
        assert lcfrs.run(lcfrs.make_solver(**options(semiring)), tokens).value == same(expected[semiring])


def itg_derivations(dictionary, old, new):
    """Every tree that writes as many words as the pair has, with the strings that it writes."""
    leaves = [(e, f, x) for e, choices in dictionary.items() for f, x in choices.items()]
    leaves += [(e, "", 0.1) for e in dictionary] + [("", f, 0.1) for f in {f for _, f, _ in leaves}]

    @cache
    def generate(size):
        found = [(e, f, x) for e, f, x in leaves if len(e + f) == size]
        for share in range(1, size):
            for (e, f, x), (g, h, y) in product(generate(share), generate(size - share)):
                found += [(e + g, f + h, 0.6 * x * y), (e + g, h + f, 0.3 * x * y)]
        return [(e, f, x) for e, f, x in found if e in old and f in new]

    return [math.log(weight) for _, _, weight in generate(len(old + new))]


@pytest.mark.parametrize(("old", "new"), [("", ""), ("a", ""), ("", "xy"), ("ab", "yx"), ("aba", "xy"), ("ab", "zyx")])
def test_inversion_transduction(old, new):
    rng = random.Random(0)
    dictionary = {e: {f: rng.uniform(0.1, 1) for f in choices} for e, choices in {"a": "xz", "b": "xy"}.items()}
    expected = totals(itg_derivations(dictionary, old, new))
    for semiring in SEMIRINGS:
        solver = itg.make_solver(dictionary, unaligned=0.1, semiring=semiring)
        assert itg.run(solver, old, new).value == same(expected[semiring])


def test_inversion_aligns_all_but_the_two_inside_out_orders():
    solver = itg.make_solver({letter: {letter: 1} for letter in "abcd"})
    missed = set()
    for new in map("".join, permutations("abcd")):
        links = itg.links(itg.run(solver, "abcd", new))
        assert all("abcd"[s] == new[u] for s, u in links)
        missed |= {new} if len(links) < 4 else set()
    assert missed == {"bdac", "cadb"}


def lattice_paths(arcs, node):
    if node == max(end for _, _, end in arcs):
        yield (), 0
    for (token, start, end), score in arcs.items():
        if start == node:
            yield from (((token, *tokens), score + rest) for tokens, rest in lattice_paths(arcs, end))


@cache
def lattice_trees(symbol, tokens):
    if len(tokens) == 1:
        weight = lattice.LEXICAL.get((symbol, *tokens))
        return [(Tree(symbol, tokens), math.log(weight))] if weight else []
    return [
        (Tree(symbol, (first, second)), math.log(weight) + x + y)
        for (parent, left, right), weight in lattice.BINARY.items()
        if parent == symbol
        for cut in range(1, len(tokens))
        for (first, x), (second, y) in product(lattice_trees(left, tokens[:cut]), lattice_trees(right, tokens[cut:]))
    ]


@pytest.mark.parametrize("seed", range(3))
def test_lattice(seed):
    rng = random.Random(seed)
    arcs = {arc: rng.gauss(-1, 2) for arc in lattice.ARCS}
    scored = [(tree, score + w) for tokens, score in lattice_paths(arcs, 0) for tree, w in lattice_trees("S", tokens)]
    expected = totals([score for _, score in scored])
    for semiring in reversed(SEMIRINGS):
        chart = lattice.run(lattice.make_solver(**options(semiring)), arcs)
        assert chart.value == same(expected[semiring])
    assert dict(scored)[lattice.tree(chart.proof().premises[0])] == same(chart.value)


@pytest.mark.parametrize("seed", range(12))
def test_left_corner(seed):
    rng = random.Random(seed)
    rules = random_grammar(rng, cyclic=seed % 2)
    parsers = {semiring: Parser(rules, rules=left_corner.left_corner, semiring=semiring) for semiring in SEMIRINGS}
    for length in range(5):
        tokens = rng.choices("ab", k=length)
        expected = totals_by_height(rules, tokens)
        for semiring, parser in parsers.items():
            assert parser.parse(tokens).value == same(expected[semiring])
        if tree := parsers["viterbi"].parse(tokens).tree:
            assert (tree.leaves(), log_weight(rules, tree)) == (tokens, same(expected["viterbi"]))


def test_left_corner_gives_the_tree_of_cky():
    sentence = "the old man who saw a dog in the park said that she can read the book ."
    ours, theirs = (
        Parser(ENGLISH, rules=left_corner.left_corner).parse(sentence),
        Parser(ENGLISH, backend="interpreter").parse(sentence),
    )
    assert theirs.tree is not None
    assert (ours.value, ours.tree) == (same(theirs.value), theirs.tree)


@cache
def simple_paths(start):
    """Each path that visits no city twice, with its length, by where it ends."""
    neighbours, found = defaultdict(dict), defaultdict(dict)
    for pair, distance in shortest_paths.ROADS.items():
        one, other = pair.split()
        neighbours[one][other] = neighbours[other][one] = distance
    pending = [((start,), 0)]
    while pending:
        path, length = pending.pop()
        found[path[-1]][path] = length
        if length < 3500:
            pending += [
                ((*path, city), length + more) for city, more in neighbours[path[-1]].items() if city not in path
            ]
    return found


@pytest.mark.parametrize("end", ["Budapest", "Madrid"])
def test_shortest_paths(end):
    for start in shortest_paths.PLACES:
        lengths, chart = (
            simple_paths(end)[start],
            shortest_paths.make_solver(strategy="bestfirst").run(origin=start, destination=end),
        )
        assert -chart.value == lengths[tuple(reversed(shortest_paths.path(chart)))] == min(lengths.values())


@pytest.mark.parametrize(("start", "end"), [("Lisbon", "Budapest"), ("Milan", "Madrid")])
def test_the_estimate_saves_work_and_loses_nothing(start, end):
    guided = shortest_paths.make_solver(strategy=shortest_paths.as_the_crow_flies(end)).run(
        origin=start, destination=end
    )
    assert -guided.value == min(simple_paths(end)[start].values())
    assert (
        guided.work.popped
        < shortest_paths.make_solver(strategy="bestfirst").run(origin=start, destination=end).work.popped
    )


@pytest.mark.parametrize("seed", range(6))
def test_entropy(seed):
    rules = random_grammar(random.Random(seed), cyclic=False)
    parser = Parser(rules, semiring=custom_semiring.expectation)
    for tokens in (list(tokens) for length in range(4) for tokens in product("ab", repeat=length)):
        weights = [math.exp(weight) for _, weight in all_trees(rules, tokens)]
        value = parser.parse(tokens).value
        assert value[0] == pytest.approx(sum(weights), rel=1e-9, abs=0)
        if weights:
            shares = [weight / sum(weights) for weight in weights]
            assert custom_semiring.entropy(value) == same(-sum(share * math.log2(share) for share in shares))


def test_custom_semirings_sum_a_cycle():
    # The number of turns round the loop is geometric, so its entropy is that of one turn over the chance to stop.
    loop, stop = grammar("1 S S; 2 S a"), 2 / 3
    value = Parser(loop, semiring=custom_semiring.expectation).parse("a").value
    assert custom_semiring.entropy(value) == same(-(stop * math.log2(stop) + (1 - stop) * math.log2(1 - stop)) / stop)
    assert Parser(loop, semiring=custom_semiring.fractions).parse("a").value == 1


@pytest.mark.parametrize("length", [1, 2, 7])
def test_fractions(length):
    rules, tokens = grammar("2 S S S; 5 S a"), ["a"] * length
    shapes = math.comb(2 * length - 2, length - 1) // length
    expected = shapes * Fraction(2, 7) ** (length - 1) * Fraction(5, 7) ** length
    assert Parser(rules, semiring=custom_semiring.fractions).parse(tokens).value == expected


def test_custom_semirings_keep_the_laws_and_go_to_their_back_ends():
    assert broken_laws(custom_semiring.expectation, [(0.5, 0.25), (0.75, 2.0), (0.0, 1.0)]) == []
    assert broken_laws(custom_semiring.fractions, [Fraction(1, 3), Fraction(2, 7)]) == []
    assert custom_semiring.expectation.lift(0.0) == custom_semiring.expectation.zero
    semirings = custom_semiring.expectation, custom_semiring.fractions
    assert [itg.make_solver(semiring=each).backend for each in semirings] == ["dense", "interpreter"]


@pytest.mark.parametrize("name", ["hurried", "funnel"])
def test_custom_strategies_give_true_parses(name):
    for seed in range(4):
        rules = random_grammar(random.Random(seed), cyclic=False)
        parser = Parser(rules, strategy=getattr(custom_agenda, name))
        for tokens in map(list, product("ab", repeat=4)):
            weights, parse = dict(all_trees(rules, tokens)), parser.parse(tokens)
            assert parse.value == same(weights[parse.tree] if weights else -math.inf)
            assert not parse.exact or parse.value == same(max(weights.values(), default=-math.inf))


def test_custom_strategies_save_work():
    best, hurried, funnel = (
        Parser(ENGLISH, strategy=strategy).chart(custom_agenda.SENTENCE).statistics()
        for strategy in ("bestfirst", custom_agenda.hurried, custom_agenda.funnel)
    )
    assert hurried.popped < best.popped / 2
    assert funnel.pruned > 0


@pytest.mark.parametrize(
    ("option", "target", "printed"),
    [
        ("--rules", "left_corner.py:left_corner", "-0.9808\t(S (NP owls) (VP hoot))"),
        ("--semiring", "custom_semiring.py:expectation", "0.375"),
        ("--semiring", "custom_semiring.py:fractions", "3/8"),
        ("--strategy", "custom_agenda.py:hurried", "-0.9808\t(S (NP owls) (VP hoot))"),
        ("--strategy", "custom_agenda.py:funnel", "-0.9808\t(S (NP owls) (VP hoot))"),
    ],
)
def test_on_the_command_line(option, target, printed, tmp_path):
    (tmp_path / "owls.gr").write_text("1 S NP VP\n3 NP owls\n1 NP moths\n1 VP hoot\n1 VP chase NP\n")
    result = command("parse", tmp_path / "owls.gr", option, ROOT / "examples" / target, stdin="owls hoot\n", cwd=ROOT)
    assert (result.returncode, printed in result.stdout) == (0, True), result.stderr


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("ccg", " S/NP  Alice wrote"),
        ("lcfrs", "de kinderen … die lachen"),
        ("inversion_transduction", "inserted: n'"),
        ("lattice", "we can recognise speech in a noisy room"),
        ("left_corner", "log probability -74.4613"),
        ("shortest_paths", "astar: Paris - Frankfurt - Munich - Vienna - Budapest, 1650 km"),
        ("custom_semiring", "parses: 5, with an entropy of 1.002 bits"),
        ("custom_agenda", "funnel: log probability -86.7994"),
    ],
)
def test_each_runs_as_a_script(name, printed, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out
