"""Prints the tables of docs/performance.md. Both sides start from arrays in memory, in one process.

usage: table.py [TABLE...], of compile, solve, everyday, complex, classes, families, repeats, integers,
derivatives, edits, growth, reading, start, inference and coverage
"""

import statistics
import subprocess
import sys
import time
import tracemalloc
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from classes import CLASSES
from complex_models import COMPLEX
from edits import EDITS, MODELS
from everyday import EVERYDAY
from families import FAMILIES, documents, labelled
from inference import FITS, STUDIES, coverage, coverage_by_groups
from integers import INTEGERS
from reading import FILES
from repeats import REPEATS
from workloads import COMPILE, HUBER, SOLVE, regression

import cvxc


def timed(job, seconds=2):
    """The median of up to nine runs, within about so many seconds, and the last result."""
    times = []
    while len(times) < 9 and sum(times) < seconds:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def ms(seconds):
    return f"{1000 * seconds:,.{1 if seconds < 0.01 else 0}f}"


def compile_table():
    header("Compile", "cvxc, ms", "CVXPY, ms", "Times faster")
    for name, work in COMPILE.items():
        data = work.data()
        peer, _ = timed(lambda work=work, data=data: work.cvxpy(**data).get_problem_data("CLARABEL"))
        ours, _ = timed(lambda work=work, data=data: cvxc.compile(work.source, data).standard_form())
        row(name, ms(ours), ms(peer), f"{peer / ours:.1f}")


def beside_cvxpy(name, work, data):
    peer, value = timed(lambda: work.cvxpy(**data).solve(solver="CLARABEL"))
    ours, solution = timed(partial(cvxc.solve, work.source, data))
    if solution.status != "optimal" or abs(solution.objective - value) > 1e-6 * max(1, abs(value)):
        sys.exit(f"{name}: {solution.status} at {solution.objective}, but CVXPY has {value}")
    return ours, peer


def everyday_table():
    header("Everyday", "cvxc, ms", "CVXPY, ms", "Times faster")
    for name, work in EVERYDAY.items():
        ours, peer = beside_cvxpy(name, work, work.data())
        row(name, ms(ours), ms(peer), f"{peer / ours:.1f}")


def classes_table():
    header("Beyond convex", "cvxc, ms", "CVXPY, ms", "Times faster")
    for name, (source, make, in_cvxpy) in CLASSES.items():
        data = make()
        (ours, solution), (peer, value) = timed(partial(cvxc.solve, source, data)), timed(partial(in_cvxpy, **data))
        if solution.status != "optimal" or abs(solution.objective - value) > 1e-5 * abs(value):
            sys.exit(f"{name}: {solution.status} at {solution.objective}, but CVXPY has {value}")
        row(name, ms(ours), ms(peer), f"{peer / ours:.1f}")


def complex_table():
    header("Complex", "cvxc, ms", "CVXPY, ms", "Times faster")
    for name, sizes, in_cvxpy in COMPLEX:
        path = Path(__file__).parents[1] / "problems" / f"{name}.cvx"
        (ours, solution), (peer, value) = timed(partial(cvxc.solve, path, sizes)), timed(partial(in_cvxpy, **sizes))
        if solution.status != "optimal" or abs(solution.objective - value) > 1e-5 * abs(value):
            sys.exit(f"{name}: {solution.status} at {solution.objective}, but CVXPY has {value}")
        row(
            name + "".join(f", {key} = {size}" for key, size in sizes.items()), ms(ours), ms(peer), f"{peer / ours:.1f}"
        )


def paired_table(title, pairs):
    header(title, "cvxc, ms", "Other tool, ms", "Ours ÷ theirs")
    for name, (sides, peer_name) in pairs.items():
        (ours, found), (peer, wanted) = map(timed, sides())
        if not np.allclose(found, wanted, rtol=1e-4, atol=1e-4 * np.abs(wanted).mean()):
            sys.exit(f"{name}: the results differ from those of {peer_name}")
        row(name, ms(ours), f"{ms(peer)} ({peer_name})", f"{ours / peer:.2f}")


def derivatives_table():
    header("Model", "Solve, ms", "In the penalty", "In the response", "In the matrix")
    losses = {"lasso": "sum_squares(X*b - y)/2 + p*norm1(b)", "logistic": "sum(logistic(-y.*(X*b))) + p*sum_squares(b)"}
    rng = np.random.default_rng(0)
    for name, rows, columns in [
        ("lasso", 200, 20),
        ("lasso", 5000, 300),
        ("lasso", 300, 5000),
        ("logistic", 5000, 300),
    ]:
        X = rng.normal(size=(rows, columns))
        data = {"X": X, "y": X[:, :5].sum(axis=1) + rng.normal(size=rows), "p": 2 * rows**0.5}
        solve = partial(cvxc.solve, f"variable b(cols(X)); minimize {losses[name]}", data)
        base, ratios = timed(solve)[0], []
        for parameter in ("p", "y", "X"):
            fresh = [solve() for _ in range(9)]  # A solution keeps its linearisation for the next derivative.
            seconds, _ = timed(lambda fresh=fresh, parameter=parameter: fresh.pop().derivative("b'*b", parameter))
            ratios.append(f"{seconds / base:.1f}")
        row(f"{name}, {rows:,} × {columns:,}", ms(base), *ratios)


def edits_table():
    header("Model", "As written, ms", *EDITS)
    for name, model in MODELS.items():
        data = model.data()
        base, solution = timed(partial(cvxc.solve, model.source(), data), seconds=0.5)
        ratios = []
        for edit in EDITS:
            seconds, found = timed(partial(cvxc.solve, model.source(edit, solution), data), seconds=0.5)
            if found.status != "optimal" or abs(found["total"] / solution["total"] - 1) > 1e-5:
                sys.exit(f"{name}, {edit}: {found.status}, or another answer")
            ratios.append(f"{seconds / base:.1f}")
        row(name, ms(base), *ratios)


def solve_table():
    header("Solve", "cvxc, ms", "CVXPY, ms", "Times faster", "Fastest specialised solver, ms", "Ours ÷ theirs")
    for name, work in SOLVE.items():
        data = work.data()
        ours, peer = beside_cvxpy(name, work, data)
        for fit in work.special.values():
            fit(**data)  # skglm compiles itself on first use
        special = sorted((timed(partial(fit, **data))[0], solver) for solver, fit in work.special.items())
        beside = (f"{ms(special[0][0])} ({special[0][1]})", f"{ours / special[0][0]:.1f}") if special else ("", "")
        row(name, ms(ours), ms(peer), f"{peer / ours:.1f}", *beside)


def families_table():
    header("Family", "cvxc, ms", "Specialised solver, ms", "Ours ÷ theirs")
    for name, family in FAMILIES.items():
        data = family.data()
        if family.peer_name == "skglm":  # It compiles itself on first use.
            family.peer(**data)
        (peer, point), (ours, solution) = (
            timed(partial(family.peer, **data)),
            timed(partial(cvxc.solve, family.source, data)),
        )
        value = family.loss(point, **data)
        if solution.status != "optimal" or family.loss(solution["w"], **data) > value + 1e-4 * abs(value):
            sys.exit(f"{name}: {solution.status} at {solution.objective}, but {family.peer_name} has {value}")
        row(name, ms(ours), f"{ms(peer)} ({family.peer_name})", f"{ours / peer:.1f}")


def stored(value):
    return value.data.nbytes + value.indices.nbytes if hasattr(value, "indices") else value.nbytes


def most_memory(job):
    tracemalloc.start()
    job()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def peak(job, data):
    """The most memory in use, the caller's data included, over that data's size."""
    return f"{1 + most_memory(job) / sum(map(stored, data.values())):.1f}"


def growth_table():
    header("Growth", "Small, ms", "Ten times larger, ms", "Ratio", "Peak memory ÷ data")

    def report(name, jobs, data=None):
        small, large = (timed(job, seconds=5)[0] for job in jobs)
        row(name, ms(small), ms(large), f"{large / small:.1f}", peak(jobs[1], data) if data else "")

    def compiling(source, data=None):
        return lambda: cvxc.compile(source, data).standard_form()

    def lines(count):
        return f"variable x({count}); minimize sum(x)\n" + "\n".join(f"abs(x[{k}]) <= {k}" for k in range(1, count))

    report("compile 500 lines", [compiling(lines(count)) for count in (500, 5000)])
    fits = [regression(rows, 1000) for rows in (400, 4000)]
    report("compile 400 × 1,000 data", [compiling(HUBER, data) for data in fits], fits[1])
    fits = [regression(rows, 50, 0.1) for rows in (100_000, 1_000_000)]
    report("solve a Huber lasso on 100,000 × 50", [partial(cvxc.solve, HUBER, data) for data in fits], fits[1])
    for name, make, rows in (("multinomial", labelled, 10_000), ("sparse logistic, ridge", documents, 20_000)):
        fits = [make(rows), make(10 * rows)]
        report(
            f"solve {name} on {rows:,} rows",
            [partial(cvxc.solve, FAMILIES[name].source, data) for data in fits],
            fits[1],
        )


def reading_table():
    """The time is that of a whole solve, whose model only picks a cell."""
    header("Reading a CSV file", "Rows", "cvxc, ms", "pandas, ms", "Ours ÷ theirs", "Peak ÷ array", "pandas's peak")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rows, (name, make) in product((100_000, 1_000_000), FILES.items()):
            make(100_000).to_csv(path, index=False)
            names, _, body = path.read_text().partition("\n")
            path.write_text(names + "\n" + body * (rows // 100_000))
            jobs = partial(cvxc.solve, "output last = D[end, end]", {"D": path}), partial(pd.read_csv, path)
            ours, peer = (timed(job)[0] for job in jobs)
            peaks = (f"{most_memory(job) / (8 * 30 * rows):.1f}" for job in jobs)
            row(name, f"{rows:,}", ms(ours), ms(peer), f"{ours / peer:.1f}", *peaks)


def start_table():
    header("Start", "ms")
    commands = {
        "`cvxc solve` on a tiny model": ["-m", "cvxc", "solve", "-e", "variable x; minimize abs(x - 1) + x^2"],
        '`python -c "import cvxpy"`': ["-c", "import cvxpy"],
    }
    for name, command in commands.items():
        row(name, ms(timed(partial(subprocess.run, [sys.executable, *command], capture_output=True, check=True))[0]))


def inference_table():
    header("Inference", "cvxc, ms", "statsmodels, ms", "Ours ÷ theirs")
    for name, (sides, tolerance) in FITS.items():
        (ours, found), (peer, wanted) = map(timed, sides())
        if not np.allclose(found, wanted, rtol=tolerance, atol=0):
            sys.exit(f"{name}: the standard errors differ from those of statsmodels")
        row(name, ms(ours), ms(peer), f"{ours / peer:.2f}")


def coverage_table():
    header("95% intervals over 1,000 data sets", "Coverage of each of three coefficients, %")
    for name, (source, make) in STUDIES.items():
        row(name, ", ".join(f"{100 * share:.1f}" for share in coverage(source, make)))
    row("bootstrap of 40 groups with fixed effects", ", ".join(f"{100 * share:.1f}" for share in coverage_by_groups()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = {
        "compile": compile_table,
        "solve": solve_table,
        "everyday": everyday_table,
        "complex": complex_table,
        "classes": classes_table,
        "families": families_table,
        "repeats": partial(paired_table, "Solving again", REPEATS),
        "integers": partial(paired_table, "Whole numbers", INTEGERS),
        "derivatives": derivatives_table,
        "edits": edits_table,
        "growth": growth_table,
        "reading": reading_table,
        "start": start_table,
        "inference": inference_table,
        "coverage": coverage_table,
    }
    for chosen in sys.argv[1:] or tables:
        tables[chosen]()
