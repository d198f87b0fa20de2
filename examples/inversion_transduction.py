"""Word alignment with an inversion transduction grammar (Wu, 1997), which parses two sentences at once.

python examples/inversion_transduction.py
"""

from deductive import Labels, Positions, Solver, Symbol, System, variables

Word, Source, Target = Labels("Word"), Positions("Source"), Positions("Target")
A, B, C, e, f, s, t, u, v, S, U, m, n = variables("A B C e f s t u v S U m n")

itg = System("itg")
straight, inverted = itg.input("straight", Symbol, Symbol, Symbol), itg.input("inverted", Symbol, Symbol, Symbol)
translate = itg.input("translate", Symbol, Word, Word)
delete, insert = itg.input("delete", Symbol, Word), itg.input("insert", Symbol, Word)
source, target = itg.input("source", Word, Source), itg.input("target", Word, Target)
source_gap, target_gap = itg.positions(Source), itg.positions(Target)
lengths = itg.input("lengths", Source, Target)
span = itg.item("span", Symbol, Source, Source, Target, Target)

span[A, s, s + 1, u, u + 1] += translate[A, e, f] * source[e, s] * target[f, u]
span[A, s, s + 1, u, u] += delete[A, e] * source[e, s] * target_gap[u]
span[A, s, s, u, u + 1] += insert[A, f] * source_gap[s] * target[f, u]
span[A, s, t, u, v] += straight[A, B, C] * span[B, s, S, u, U] * span[C, S, t, U, v]
span[A, s, t, u, v] += inverted[A, B, C] * span[B, s, S, U, v] * span[C, S, t, u, U]
itg.goal += span["X", 0, m, 0, n] * lengths[m, n]

ENGLISH = "the european commission has not yet approved the new economic plan of the french government"
FRENCH = "la commission européenne n' a pas encore approuvé le nouveau plan économique du gouvernement français"
DICTIONARY = {
    "the": {"le": 0.4, "la": 0.4, "du": 0.1}, "european": {"européenne": 0.9}, "commission": {"commission": 0.9},
    "has": {"a": 0.8}, "not": {"pas": 0.6, "n'": 0.3}, "yet": {"encore": 0.7}, "approved": {"approuvé": 0.9},
    "new": {"nouveau": 0.8}, "economic": {"économique": 0.9}, "plan": {"plan": 0.7}, "of": {"du": 0.4},
    "french": {"français": 0.8}, "government": {"gouvernement": 0.9},
}  # fmt: skip


def make_solver(dictionary=DICTIONARY, unaligned=0.001, **options):
    """The bracketing grammar, which has one nonterminal and prefers to keep the order."""
    pairs = {("X", old, new): weight for old, choices in dictionary.items() for new, weight in choices.items()}
    grammar = {
        "straight": {("X", "X", "X"): 0.6},
        "inverted": {("X", "X", "X"): 0.3},
        "translate": pairs,
        "delete": {("X", old): unaligned for _, old, _ in pairs},
        "insert": {("X", new): unaligned for _, _, new in pairs},
    }
    return Solver(itg, grammar, **options)


def run(solver, old, new):
    return solver.run(source=old, target=new, lengths=(len(old), len(new)))


def links(chart):
    """The places of each pair of words that translate each other."""
    steps = (step for _, step in chart.proof().walk() if step.premises)
    return sorted(step.item.fields[1::2] for step in steps if step.premises[0].item.relation is translate)


if __name__ == "__main__":
    old, new = ENGLISH.split(), FRENCH.split()
    best = run(make_solver(), old, new)
    partners = dict(links(best))
    print(itg, end="\n\n")
    for place, token in enumerate(old):
        row = " ".join("#" if partners.get(place) == column else "." for column in range(len(new)))
        print(f"{token:>12}  {row}  {new[partners[place]] if place in partners else '-'}")
    print("inserted:", *(token for place, token in enumerate(new) if place not in partners.values()))
    print(f"log weight {best.value:.2f}")
