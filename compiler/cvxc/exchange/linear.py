"""This module reads and writes MPS and LP files, through HiGHS, with their names and a quadratic objective."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError, Source, shorten
from cvxc.conic.backend.highs import LinearForm, new_highs
from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.data.streams import opened, suffix_of
from cvxc.data.table import Table
from cvxc.linalg.arrays import Ints

_COMPLAINT = re.compile(r"^(?:ERROR|WARNING):\s*(.*)", re.MULTILINE)
# HiGHS reads on past these faults, and leaves out what it did not understand.
_LOSS = re.compile(r"ignor|not defined|duplicate|same name", re.IGNORECASE)
_LP_WORDS = {"st", "end", "min", "max", "bin", "gen", "free", "bound", "bounds", "semi", "sos", "general", "binary"}
_LP_WORDS |= {
    "minimize",
    "maximize",
    "minimum",
    "maximum",
    "generals",
    "binaries",
    "semis",
    "integer",
    "integers",
    "obj",
}


def read_linear(path: Path) -> tuple[Source, dict[str, Table]]:
    """The model has the variables x, which are continuous, and k, which are whole."""
    model = _read(path)
    lp, hessian, count = model.lp_, model.hessian_, model.lp_.num_col_
    kinds = np.array([one.name for one in lp.integrality_] or ["kContinuous"] * count)
    names, costs, lines, data = np.array(lp.col_names_, object), np.array(lp.col_cost_), [], dict[str, Table]()
    is_whole, low, high = np.char.endswith(kinds, "Integer"), np.array(lp.col_lower_), np.array(lp.col_upper_)
    is_semi, order = np.char.startswith(kinds, "kSemi"), np.argsort(is_whole, kind="stable")
    parts = {"x": (~is_whole, ""), "k": (is_whole, " integer")}
    for name, (chosen, attribute) in parts.items():
        if chosen.any():
            data[f"{name}_names"] = Table(names[chosen])
            lines.append(f"variable {name}({name}_names){attribute}")
    lines.append(f"z = [{'; '.join(name for name, (chosen, _) in parts.items() if chosen.any())}]")
    objective = f"c'*z + {lp.offset_!r}"
    if hessian.dim_:
        half = sp.csc_array((hessian.value_, hessian.index_, hessian.start_), (count, count))
        data["Q"] = _matrix((half + sp.tril(half, -1).T).tocsr()[order][:, order])
        objective += " + z'*Q*z/2"
    lines += [f"{'maximize' if lp.sense_.name == 'kMaximize' else 'minimize'} {objective}", "low <= z <= high"]
    vectors = {"c": costs, "low": np.where(is_semi, low.clip(max=0), low), "high": high}
    data |= {name: Table(vector[order]) for name, vector in vectors.items()}
    if is_semi.any():
        data |= {"semi": Table(np.flatnonzero(is_semi[order]) + 1.0), "least": Table(low[order][is_semi[order]])}
        lines.append("z[semi] == 0 or z[semi] >= least")
    if lp.num_row_:
        A = sp.csc_array((lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_), (lp.num_row_, count))
        data |= {"A": _matrix(A[:, order].tocsr()), "lower": Table(np.array(lp.row_lower_), lp.row_names_ or None)}
        data["upper"] = Table(np.array(lp.row_upper_))
        lines.append("rows: lower <= A*z <= upper")
    return Source("\n".join(lines), f"the model of {path}"), data


def _matrix(A: Any) -> Table:
    return Table(A.toarray() if 1 in A.shape else A.astype(float))


def _read(path: Path) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        copy, log = Path(folder, f"model{suffix_of(path)}"), Path(folder, "log")
        with opened(path) as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        highs = new_highs(infinite_bound=1e20, log_to_console=False, log_file=str(log))
        highs.setOptionValue("output_flag", True)
        status = highs.readModel(str(copy)).name
        highs.setOptionValue("log_file", "")
        complaints = _COMPLAINT.findall(log.read_text(errors="replace").replace(str(copy), "it"))
        has_end = re.search(rb"(?im)^\s*(?:endata|end)\s*$", copy.read_bytes())
    losses = [one for one in complaints if status == "kError" or _LOSS.search(one)]
    try:
        model = highs.getModel()
        is_named = len(set(model.lp_.col_names_)) == model.lp_.num_col_ > 0 and model.lp_.row_names_ is not None
    except UnicodeDecodeError:
        raise CvxError(f"cannot read {path}: its names are not text in UTF-8") from None
    if status == "kError" or losses or not (has_end and is_named):
        cause = (
            shorten(losses[0], 200)
            if losses
            else "it has no last line `END` or `ENDATA`, no variables, or a name twice"
        )
        raise CvxError(
            f"cannot read {path}: {cause}", help="it may be damaged, or hold constraints that are not linear"
        )
    return model


def linear_file(suffix: str, program: ConeProgram, sign: int, integers: Ints, names: Sequence[Sequence[str]]) -> bytes:
    """`names` has those of the first columns and of all rows. The file's objective is `sign` times the program's."""
    import highspy

    form, highs = LinearForm(program, is_named=np.array([bool(name) for name in names[1]], bool)), new_highs()
    form.give_to(highs, integers)
    model, count = highs.getModel(), len(program.q)
    lp = model.lp_
    lp.col_cost_, lp.offset_, lp.sense_ = sign * program.q + 0.0, sign * program.offset, highspy.ObjSense(sign)
    lp.col_names_ = _plain_names([*names[0], *[""] * (count - len(names[0]))], "v")
    lp.row_names_ = _plain_names([names[1][at] for at in form.rows.tolist()], "r")
    if program.P.nnz:
        lower, hessian = sp.csc_array(sign * program.P.T), model.hessian_
        hessian.dim_, hessian.start_, hessian.index_, hessian.value_ = count, lower.indptr, lower.indices, lower.data
    highs.passModel(model)
    with tempfile.TemporaryDirectory() as folder:
        highs.writeModel(str(path := Path(folder, f"model{suffix}")))
        return path.read_bytes()


def _plain_names(names: Sequence[str], stem: str) -> list[str]:
    """Both formats take letters, digits and underscores. A name must differ from the others and from LP's words."""
    taken, result = set(_LP_WORDS), []
    for at, name in enumerate(names, 1):
        plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:200] or f"{stem}{at}"
        plain = f"_{plain}" if re.match(r"\d|inf|nan|e\d", plain, re.IGNORECASE) else plain
        while plain.lower() in taken:
            plain += f"_{at}"
        taken.add(plain.lower())
        result.append(plain)
    return result
