"""Inputs as NumPy and PyTorch users bring them: read as they are meant, or refused if that is in doubt."""

import math

import numpy as np
import pytest

from deductive import Facts, Labels, LogWeights, Position, Solver, System, variables
from deductive.errors import InputError

Tag = Labels("Tag")
T, i, j, n = variables("T i j n")
paths = System("paths")
edge, last = paths.input("edge", Position, Position), paths.input("last", Position)
reach = paths.item("reach", Position)
reach[0] += 1
reach[j] += reach[i] * edge[i, j] * (i < j)
paths.goal += reach[n] * last[n]

tagging = System("tagging")
prior, token = tagging.input("prior", Tag), tagging.input("token", Tag, Position)
tagging.goal += prior[T] * token[T, i]

# The paths from 0 to 2 weigh 2 × 4 and 0.5. Each number is exact in bfloat16.
EDGES = np.array([[0, 2, 0.5], [0, 0, 4], [0, 0, 0]])
SOLVER = Solver(paths, semiring="inside", backend="interpreter")


def total(**inputs):
    return math.exp(SOLVER.run(**{"edge": EDGES, "last": 2} | inputs).value)


def tagged(priors, tokens, **settings):
    return math.exp(Solver(tagging, {"prior": priors}, backend="interpreter", **settings).run(token=tokens).value)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_numpys_other_arrays():
    with np.errstate(divide="ignore"):
        assert total(edge=LogWeights(np.matrix(np.log(EDGES)))) == pytest.approx(8.5)
    with pytest.raises(InputError, match="facts or weights"):
        total(last=np.array([2], dtype=object))


class Tensor:
    """As unwilling as PyTorch's to become an array while it needs a gradient or is in bfloat16."""

    def __init__(self, numbers, needs_gradient=False, is_bfloat16=False):
        self._numbers, self._needs_gradient, self._is_bfloat16 = np.asarray(numbers), needs_gradient, is_bfloat16

    def detach(self):
        return Tensor(self._numbers, False, self._is_bfloat16)

    def float(self):
        return Tensor(self._numbers.astype(np.float32), self._needs_gradient)

    def __array__(self, dtype=None, copy=None):
        if self._needs_gradient:
            raise RuntimeError("it needs a gradient")
        if self._is_bfloat16:
            raise TypeError("unsupported type")
        return self._numbers


@pytest.mark.parametrize("array", [np.array([2]), np.array([2], np.uint8), Tensor([2])])
def test_an_array_of_one_position_is_refused_with_both_spellings(array):
    with pytest.raises(InputError, match=r"last=2; .* last=np\.asarray\(array, float\)"):
        total(last=array)


def test_integer_arrays_are_refused_just_where_they_could_be_facts():
    for given in ({"last": np.arange(3)}, {"edge": np.array([[0, 1], [1, 2]])}, {"edge": np.array([[0, 2]])}):
        with pytest.raises(InputError, match=r"facts or weights.*array\.tolist\(\)"):
            total(**given)
    with pytest.raises(InputError, match="facts or weights"):
        tagged(np.array([1, 0]), [0])
    with pytest.raises(InputError, match=r"the tuple \(0, 2\)"):
        total(edge=np.array([0, 2]))
    assert total(edge=(2 * EDGES).astype(int)) == pytest.approx(33)
    assert total(last=LogWeights(np.array([0, 0, 0]))) == pytest.approx(11.5)
    assert tagged(np.array([3, 5]), ["V"], labels={Tag: ["N", "V"]}) == pytest.approx(5)


@pytest.mark.parametrize(
    "given",
    [
        *(np.int32(2), np.array(2), Tensor(2), [2], [np.int64(2)], [Tensor(2)], {Tensor(2): 1}),
        *(np.array([0, 0, 1.0]), np.array([False, False, True]), Tensor([False, False, True])),
        *(Facts([2]), Facts([[2]]), Facts(Tensor([[2]]), logarithmic=True), Facts(np.array([[2]], np.uint8), [1])),
    ],
)
def test_each_spelling_of_one_position(given):
    assert total(last=given) == pytest.approx(8.5)


def test_a_list_of_weights_or_a_mask_is_no_list_of_facts():
    for listed in ([False, False, True], [0.0, 0.0, 1.0], list(np.array([False, True]))):
        with pytest.raises(InputError, match=r"last=np\.array"):
            total(last=listed)
    with pytest.raises(InputError, match=r"prior=np\.array"):
        tagged([0.25, 0.75], [0])
    assert tagged({0.25, 0.75}, [0.25]) == tagged([True], [True], labels={Tag: [False, True]}) == 1


def test_facts_and_tokens_may_hold_arrays():
    rows = np.array([[0, 1], [1, 2], [0, 2]])
    assert total(edge=list(rows)) == total(edge=Facts(rows)) == pytest.approx(2)
    assert total(edge=(Tensor(0), Tensor(2))) == 1 and total(edge=Facts([])) == 0
    assert tagged({7: 0.5}, [Tensor(7)]) == tagged({7: 0.5}, Tensor([7])) == pytest.approx(0.5)


def test_facts_that_do_not_fit():
    for facts in (Facts(2), Facts([[0, 1]], 0.5), Facts([[0.5, 1]]), Facts([[0, 1]], [[1]])):
        with pytest.raises(InputError, match="a row of 2 integers"):
            total(edge=facts)
    with pytest.raises(InputError, match="cannot be read as an array"):
        Facts([[0, 1], [1]])


def check_scores(make):
    """`make` turns an array into a tensor."""
    logs = np.array([[0, 1, 0.5], [0, 0, 2], [0, 0, 0]])
    rows, wanted = np.argwhere(EDGES), pytest.approx(math.exp(3) + math.exp(0.5))
    assert total(edge=make(EDGES)) == total(edge=Facts(rows, make(EDGES[EDGES > 0]))) == pytest.approx(8.5)
    assert total(edge=LogWeights(make(logs))) == wanted
    assert total(edge=LogWeights([make(row) for row in logs])) == wanted
    assert total(edge=LogWeights({place: make(log) for place, log in np.ndenumerate(logs)})) == wanted


def test_tensors_that_are_unwilling_to_be_arrays():
    check_scores(lambda array: Tensor(array, needs_gradient=True, is_bfloat16=True))
    check_scores(lambda array: np.array(array, np.float16, order="F"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["bfloat16", "float16", "float32", "float64"])
def test_pytorchs_tensors(kind):
    torch = pytest.importorskip("torch")
    dtype = getattr(torch, kind)
    check_scores(lambda array: torch.tensor(array, dtype=dtype, requires_grad=True))
    check_scores(lambda array: torch.tensor(np.stack([array] * 2, -1), dtype=dtype)[..., 0])
    masked = torch.tensor(EDGES, dtype=dtype).masked_fill(torch.tensor(EDGES == 0.5), torch.finfo(dtype).min)
    assert total(edge=LogWeights(masked), last=torch.tensor(2)) == pytest.approx(math.exp(6))
    assert total(edge=torch.tensor(EDGES, dtype=dtype).to_sparse()) == pytest.approx(8.5)
    with pytest.raises(InputError, match="facts or weights"):
        total(last=torch.tensor([2]))
