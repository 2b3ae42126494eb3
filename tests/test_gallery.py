"""docs/gallery.md is made from problems/. `--update-golden` rewrites it below its introduction, and redraws."""

import re
from collections.abc import Callable
from typing import NamedTuple

import drawings
import pytest
from shipped import PROBLEMS

from cvxc.pipeline.inputs import Inputs, text_source
from cvxc.report.latex.layout import model_latex
from cvxc.semantics.scope.names import free_names
from cvxc.syntax import tree
from cvxc.syntax.parse import parse

DOCS = PROBLEMS.parent / "docs"


class Picture(NamedTuple):
    caption: str
    draw: Callable | None = None  # It takes the problem's name, and returns a figure.
    file: str | None = None  # A picture that belongs to another page is not drawn here.

    def path(self, name):
        return f"images/{self.file or name}.png"


# Each field has its problems in the order of the page, and each problem has its picture or None.
FIELDS = {
    "Regression": {
        "least_squares": None,
        "quadratic_regression": None,
        "ridge": None,
        "lasso": None,
        "lasso_cv": Picture("The coefficients and the cross-validated error, as lambda varies", file="path"),
        "elastic_net": None,
        "group_lasso": None,
        "best_subset": None,
        "least_absolute_deviations": None,
        "huber_regression": Picture(
            "Huber's fit yields less to the four outliers than least squares does", drawings.huber_residuals
        ),
        "huber_scale": None,
        "huber_lasso": None,
        "quantile_regression": Picture("Spending spreads out as income grows", drawings.quantile_lines),
        "quantile_bootstrap": None,
        "monotone_spline": Picture("The patients, and the rising spline", drawings.own_plot),
        "additive_model": None,
    },
    "Likelihood and estimation": {
        "gaussian_likelihood": None,
        "poisson_regression": None,
        "cox_regression": None,
        "best_linear_unbiased": None,
        "graphical_lasso": None,
        "matrix_completion": None,
    },
    "Classification": {
        "logistic_likelihood": None,
        "logistic_loss": None,
        "logistic_report": Picture("The coefficients with their intervals; b is the intercept", file="intervals"),
        "multinomial_regression": None,
        "svm_hard_margin": None,
        "svm_soft_margin": None,
        "svm_socp": None,
        "fewest_mistakes": None,
    },
    "Kernels": {
        "rings_lifted": Picture("The rings from above, and from the side after their lift", file="rings"),
        "svm_rings": None,
        "kernel_svm": None,
        "kernel_curves": Picture("Only the Gaussian kernel follows the wave", file="kernels"),
        "kernel_ridge_linear": None,
        "kernel_ridge_polynomial": None,
        "kernel_ridge_homogeneous": None,
        "kernel_ridge_gaussian": None,
        "kernel_ridge_centered": None,
        "random_features": None,
    },
    "Design of experiments": {
        "design_a_optimal": Picture("All three criteria measure only at −1, 0 and 1", drawings.design_weights),
        "design_d_optimal": None,
        "design_e_optimal": None,
        "design_log_det": None,
        "design_a_socp": None,
        "design_d_socp": None,
        "design_trial_counts": None,
        "design_exact": None,
        "design_whole_runs": None,
    },
    "Geometry and graphs": {
        "enclosing_ellipsoid": Picture("A few flowers on the boundary fix the ellipse", drawings.ellipse),
        "hull_distance": None,
        "max_cut": None,
    },
    "Finance": {
        "portfolio_cvar": Picture("A looser limit moves the money to riskier assets", drawings.risk_frontier),
        "sharpe_ratio": None,
        "portfolio_few_holdings": None,
    },
    "Planning": {
        "diet": None,
        "transport": None,
        "production": None,
        "facility_location": None,
        "unit_commitment": None,
    },
    "Signal processing": {
        "trend_filtering": Picture("The series, and its piecewise linear trend", drawings.own_plot),
        "filter_low_delay": Picture("The gain, with equal ripples in the stopband", drawings.own_plot),
        "beamformer": Picture(
            "The beam points at 10°, and has nulls at the interferers, −35° and 40°", drawings.own_plot
        ),
        "phase_retrieval": Picture("The signal's 16 entries, and those recovered", drawings.recovered_signal),
    },
    "Control and engineering": {
        "model_predictive_control": Picture("The cart speeds up, coasts at the limit, and brakes", drawings.own_plot),
        "decay_rate": None,
        "power_control": None,
        "cantilever_beam": None,
    },
}
PICTURES = {name: picture for problems in FIELDS.values() for name, picture in problems.items() if picture}

# A constant that is defined with one of these only reads a table, scales it, or makes data up.
PREPARES_DATA = re.compile(r'"|\b(standardize|encode|randn)\(')


def formula(text):
    """The model as `cvxc latex` prints it, without the parameters' values and the preparation of its data."""
    inputs = Inputs(text_source(text), {})
    shown, unknown = [], set()
    for statement in parse(inputs.source):
        uses = {use.name for use in free_names(statement)}
        if isinstance(statement, tree.Declaration):
            if statement.kind != "variable":
                continue
            unknown.add(statement.name)
        elif isinstance(statement, tree.Definition):
            if uses & unknown:
                unknown.add(statement.name)
            elif PREPARES_DATA.search(statement.span.raw):
                continue
        shown.append(statement)
    # GitHub refuses a formula that has \operatorname.
    return re.sub(r"\\operatorname\{([^{}]*)\}", r"\\mathop{\\rm \1}\\nolimits ", model_latex(shown, inputs))


def source(name):
    return (PROBLEMS / f"{name}.cvx").read_text(encoding="utf-8")


def header(name):
    """The opening comment's lines: the title, and then remarks, literature and commands."""
    return [line.removeprefix("# ") for line in re.match(r"(# .*\n)+", source(name))[0].splitlines()]


def escaped(prose):
    return re.sub(r"[*<\[]", r"\\\g<0>", prose)


def entry(name, picture):
    title, *rest = header(name)
    commands = [line for line in rest if line.startswith("cvxc ")]
    paragraphs = [
        f"### {escaped(title)}",
        "\n".join(escaped(line) for line in rest if line not in commands),
        f"```math\n{formula(source(name))}```",
        picture and f"![{picture.caption}]({picture.path(name)})\n\n*{picture.caption}.*",
        commands and "\n".join(["```text", *commands, "```"]),
        f"Source: [{name}.cvx](../problems/{name}.cvx)",
        f"<details><summary>The model's text</summary>\n\n```text\n{source(name)}```\n\n</details>",
    ]
    return "\n\n".join(filter(None, paragraphs))


def link(words, heading):
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[{words}](#{anchor})"


def gallery():
    contents, sections = ["| Field | Problems |", "|---|---|"], []
    for field, problems in FIELDS.items():
        contents.append(f"| {link(field, field)} | {', '.join(link(name, header(name)[0]) for name in problems)} |")
        sections += [f"## {field}", *(entry(name, picture) for name, picture in problems.items())]
    return "\n\n".join(["## Contents", "\n".join(contents), *sections]) + "\n"


def test_every_problem_is_in_one_field():
    listed = [name for problems in FIELDS.values() for name in problems]
    shipped = {path.stem for path in PROBLEMS.glob("*.cvx")}
    missing = sorted(shipped - set(listed))
    assert not missing, f"add {missing} to FIELDS in tests/test_gallery.py, and run it with --update-golden"
    assert sorted(listed) == sorted(shipped), "FIELDS names a problem twice, or one that is not in problems/"


def test_the_page_is_current(request):
    page = DOCS / "gallery.md"
    introduction = page.read_text(encoding="utf-8").partition("\n## ")[0]
    text = f"{introduction}\n{gallery()}"
    if request.config.getoption("--update-golden"):
        page.write_text(text, encoding="utf-8", newline="\n")
    # The comparison stands apart, since pytest is slow to explain how two long texts differ.
    is_current = page.read_text(encoding="utf-8") == text
    assert is_current, "docs/gallery.md is stale: run `pytest tests/test_gallery.py --update-golden`"


@pytest.mark.parametrize("name", [name for name, picture in PICTURES.items() if picture.draw])
def test_the_picture_is_there_and_small(name, request):
    path = DOCS / PICTURES[name].path(name)
    if request.config.getoption("--update-golden"):
        drawings.save(PICTURES[name].draw(name), path)
    assert path.exists(), f"{path.name} is new: run `pytest tests/test_gallery.py --update-golden`, and look at it"
    assert path.stat().st_size < 40_000
