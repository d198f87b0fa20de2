"""A structured layer for a neural model: from a batch of span or arc scores to trees, marginals and gradients.

python examples/neural_scores.py
"""

import numpy as np

from deductive import Labels, LogWeights, Position, Solver, System, variables

Label = Labels("Label")
L, i, j, k, n = variables("L i j k n")

# A binary tree's score is the sum of its labelled spans' scores.
spans = System("scored spans")
score, length = spans.input("score", start=Position, end=Position, label=Label), spans.input("length", Position)
place = spans.positions(Position)
span = spans.item("span", start=Position, end=Position)

span[i, i + 1] += score[i, i + 1, L] * place[i]
span[i, k] += span[i, j] * span[j, k] * score[i, k, L]
spans.goal += span[0, n] * length[n]


def problems(scores, lengths):
    """`scores[sentence, start, end, label]` may be padded."""
    return [{"score": LogWeights(own), "length": int(n)} for own, n in zip(scores, lengths, strict=True)]


def log_totals_and_marginals(solver, scores, lengths):
    """The marginals are the gradient of the log totals by the scores, so this is a forward and a backward pass."""
    posteriors = list(solver.posterior_all(problems(scores, lengths), of=[score]))
    return np.array([each.log_total for each in posteriors]), np.stack([each.gradient(score) for each in posteriors])


def best_trees(solver, scores, lengths):
    """Each as a set of (start, end, label)."""
    return [set(chart.proof().uses(score)) for chart in solver.run_all(problems(scores, lengths))]


if __name__ == "__main__":
    labels = ["S", "NP", "VP", "word"]
    gold = [{(0, 3, "S"), (0, 2, "NP")}, {(0, 5, "S"), (0, 2, "NP"), (2, 5, "VP"), (3, 5, "NP")}]
    lengths = [3, 5]
    wanted = np.zeros((2, 6, 6, len(labels)))
    for sentence, tree in enumerate(gold):
        tree |= {(start, start + 1, "word") for start in range(lengths[sentence])}
        for start, end, label in tree:
            wanted[sentence, start, end, labels.index(label)] = 1

    # The scores themselves stand in for a model's parameters here.
    solver, scores = Solver(spans, labels={Label: labels}), np.random.default_rng(0).normal(size=wanted.shape)
    for step in range(31):
        log_totals, marginals = log_totals_and_marginals(solver, scores, lengths)
        if step % 10 == 0:
            loss = log_totals.sum() - (scores * wanted).sum()
            right = sum(found == tree for found, tree in zip(best_trees(solver, scores, lengths), gold, strict=True))
            print(f"step {step:2}: loss {loss:6.3f}, {right} of {len(gold)} trees right")
        scores -= marginals - wanted

    print("the three best trees of the first sentence:")
    chart = solver.run(**problems(scores, lengths)[0])
    total = chart.posterior().log_total
    for proof in chart.kbest(3):
        print(f"  {np.exp(proof.value - total):.3f}", *(f"{c}[{a}:{b}]" for a, b, c in proof.uses(score)))

    # Arc scores go the same way.
    from eisner import arc, eisner

    arcs = np.random.default_rng(0).normal(size=(32, 8, 8))
    batch = [{"arc": LogWeights(own), "word": range(8), "last": 7} for own in arcs]
    heads = np.stack([each.counts(arc) for each in Solver(eisner).posterior_all(batch, of=[arc])])
    print(f"arc marginals of shape {heads.shape}; each word has {heads[:, :, 1:].sum(axis=1).mean():.3f} heads")
