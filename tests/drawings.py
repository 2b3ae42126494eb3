"""The pictures of the gallery, each drawn from a solve of a shipped problem."""

import io

import numpy as np
from PIL import Image
from shipped import dataset, randn, solve

from cvxc.report.figures import legend, panels


def own_plot(name):
    """What `cvxc solve --plot` draws."""
    return solve(name).plot()


def huber_residuals(name):
    X, y = dataset("stackloss", 0)
    figure, (axes,) = panels([1])
    day = np.arange(1, len(y) + 1)
    for label, problem, shift in ("Huber", name, -0.2), ("least squares", "least_squares", 0.2):
        fit = solve(problem)
        axes.bar(day + shift, y - X @ fit["theta"] - fit["b"], 0.4, label=label)
    axes.axhspan(-2, 2, color="0.88", zorder=0, label="within delta")
    axes.set_xticks(day[::2])
    return _labelled(figure, "day", "residual")


def quantile_lines(name):
    income, food = dataset("engel")
    figure, (axes,) = panels([1])
    axes.plot(income, food, "o", color="0.55", markersize=3, markeredgewidth=0)
    ends = np.array([income.min(), income.max()])
    for tau in 0.1, 0.5, 0.9:
        fit = solve(name, {"tau": tau})
        axes.plot(ends, fit["slope"] * ends + fit["intercept"], linewidth=2, label=f"tau = {tau}")
    return _labelled(figure, "income", "spending on food")


def ellipse(name):
    X, species = dataset("iris")
    fit, turn = solve(name), np.linspace(0, 2 * np.pi, 200)
    figure, (axes,) = panels([1])
    axes.plot(*X[species == 0, :2].T, "o", markersize=5, label="flowers")
    axes.plot(*np.linalg.solve(fit["A"], np.array([np.cos(turn), np.sin(turn)]) - fit["b"][:, None]), label="ellipse")
    axes.set_aspect("equal", adjustable="datalim")
    return _labelled(figure, "sepal length", "sepal width")


def design_weights(name):
    figure, (axes,) = panels([1])
    for label, problem, shift in ("A", name, -0.06), ("D", "design_d_optimal", 0), ("E", "design_e_optimal", 0.06):
        setting, share = solve(problem)["design"].T
        axes.bar(setting + shift, share, 0.06, label=f"{label}-optimal")
    axes.set_xticks(np.linspace(-1, 1, 5))
    return _labelled(figure, "setting", "share of the trials")


def risk_frontier(name):
    limits = np.linspace(0.02, 0.4, 39)
    figure, (axes,) = panels([1])
    weights = np.array([solve(name, {"limit": limit})["w"] for limit in limits])
    axes.stackplot(limits, weights.T, labels=["safest", "2", "3", "4", "5", "riskiest"])
    axes.margins(0)
    axes.set(xlabel="limit on the conditional value at risk", ylabel="share of the portfolio")
    axes.legend(title="asset", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, reverse=True)
    return figure


def recovered_signal(name):
    recovered = solve(name)["recovered"]
    signal = randn(len(recovered), 1, 3) + 1j * randn(len(recovered), 1, 4)
    figure, (axes,) = panels([1])
    axes.plot(signal.real, signal.imag, "o", markersize=11, fillstyle="none", label="signal")
    axes.plot(recovered.real, recovered.imag, "o", markersize=4, label="recovered")
    axes.set_aspect("equal", adjustable="datalim")
    return _labelled(figure, "real part", "imaginary part")


def _labelled(figure, across, up):
    (axes,) = figure.axes
    axes.set(xlabel=across, ylabel=up)
    legend(axes, list(zip(*axes.get_legend_handles_labels(), strict=True)))
    return figure


def save(figure, path):
    """A palette keeps the file small."""
    figure.savefig(image := io.BytesIO(), format="png", dpi=90)
    Image.open(image).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
