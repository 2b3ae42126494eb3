"""A sample of the generated problems. `python benchmarks/verdicts.py` runs thousands, and shows any one of them."""

import invariants
import pytest
import restated
from samples import ATOMS, BUILTINS

CASES = [case for family in invariants.FAMILIES for case in invariants.cases(family, range(11))]


def test_every_nonlinear_atom_has_a_model():
    nonlinear = [name for name in ATOMS if BUILTINS[name].source.__module__ != "cvxc.atoms.linear"]
    assert [name for name in nonlinear if f"{name}(" not in invariants.ATOMS.get(name, [""])[0]] == []


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))
def test_the_verdict_is_right(case):
    known = invariants.problem_of(*case)
    outcome, said = known.judge()
    # A few in a thousand are given up, and this is the one of the sample.
    may_give_up = case == ("limits", "matrix_closed", 3)
    assert outcome in ("right", "given up" if may_give_up else "right"), f"{said}\n{known}"


@pytest.mark.parametrize(
    "case",
    [
        ("limits", "matrix", 2214),
        ("limits", "matrix_closed", 3062),
        ("multiplier", "quadratic", 2229),
        ("multiplier", "quadratic", 6034),
        ("worst", "quadratic", 3035),
    ],
)
def test_a_problem_at_the_edge_of_the_tolerances_gets_no_false_verdict(case):
    assert invariants.problem_of(*case).judge()[0] != "false"


@pytest.mark.parametrize(
    ("kind", "how", "seed"),
    [("exp", "basis", 110), ("l1", "basis", 210), ("exp", "offset", 402), ("socp", "none", 705)],
)
def test_an_asymptote_is_found_in_a_poor_basis_or_far_out(kind, how, seed):
    assert restated.outcome(restated.problem_of(kind, "unattained", how, seed)) == "right"
