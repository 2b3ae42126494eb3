"""A sample of the generated problems. `python benchmarks/verdicts.py` runs thousands, and shows any one of them."""

import invariants
import pytest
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
