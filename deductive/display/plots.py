"""Plots the results of a sweep. This needs matplotlib, which is an optional dependency."""

import io
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from deductive._util.files import write_bytes
from deductive.errors import OptionError

if TYPE_CHECKING:
    from deductive.workbench.sweeping import Trial

KINDS = ("png", "svg", "pdf")


def plot_kind(path: str | os.PathLike[str]) -> str:
    """Return the image format for this file name. Raise `OptionError` if it has none, or if matplotlib is missing."""
    from importlib.util import find_spec

    if (kind := os.fspath(path).rpartition(".")[2].lower()) not in KINDS:
        raise OptionError(f"{os.fspath(path)}: a plot's name ends in .png, .svg or .pdf")
    if find_spec("matplotlib") is None:
        raise OptionError("plots need matplotlib: pip install matplotlib")
    return kind


def plot_sweep(trials: Sequence["Trial"], path: str | os.PathLike[str]) -> None:
    """Save two plots of the trials side by side: F1 against time, and time against sentence length."""
    kind = plot_kind(path)
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure: Any = Figure(figsize=(12, 4.5), layout="constrained")
    scores, lengths = figure.subplots(1, 2)
    for number, trial in enumerate(trials):
        style = {"color": colormaps["turbo"]((number + 0.5) / len(trials)), "marker": "os^D"[number % 4]}
        name = trial.strategy.replace("$", r"\$")
        scores.plot(1e3 * trial.seconds / trial.scores.sentences, trial.scores.f1, label=name, **style)
        lengths.plot([*trial.by_length], [1e3 * seconds for seconds in trial.by_length.values()], markersize=3, **style)
    scores.set(xlabel="milliseconds a sentence", ylabel="labeled F1")
    lengths.set(xlabel="words in a sentence", ylabel="milliseconds a sentence", yscale="log")
    figure.legend(loc="outside right upper")
    with io.BytesIO() as stream:
        figure.savefig(stream, format=kind)
        write_bytes(path, stream.getvalue())
