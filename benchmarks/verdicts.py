"""Counts right, false and given-up verdicts on generated problems, by family.

Each case that is not right is printed on stderr. Give its words to --case to see its model, and to solve it again.
"""

import argparse
import itertools
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import invariants
import restated
from known import Known

FAMILIES = (*restated.RESTATEMENTS, *invariants.FAMILIES)
TURNS = 10  # A seed gives this many problems of a family, or one of each kind and verdict of a restatement.


def cases_of(family, first, last):
    if family in invariants.FAMILIES:
        return invariants.cases(family, range(TURNS * first, TURNS * last))
    grid = itertools.product(restated.KINDS, restated.VERDICTS, [family], range(first, last))
    return [case for case in grid if restated.applies(*case[:3])]


def one(case):
    warnings.simplefilter("ignore")
    if case[0] in invariants.FAMILIES:
        return invariants.problem_of(*case).judge()
    return restated.outcome(restated.problem_of(*case)), "planted"


def show(case):
    if case[0] in invariants.FAMILIES:
        print(invariants.problem_of(*case))
    else:
        planted = restated.problem_of(*case)
        source, data = planted.model()
        print(Known([], source, [], planted.optimum, planted.verdict, data))
    print("# {}: {}".format(*one(case)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="?", default=24, help="how many seeds")
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES, help="run these families")
    parser.add_argument("--jobs", type=int, help="how many processes")
    parser.add_argument("--case", nargs="+", metavar="WORD", help="print one model, and solve it")
    options = parser.parse_args()
    if options.case:
        show((*options.case[:-1], int(options.case[-1])))
        return
    counts = Counter()
    cases = [
        (name, case) for name in options.only for case in cases_of(name, options.first, options.first + options.seeds)
    ]
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(one, [case for _, case in cases], chunksize=8)
        for (name, case), (outcome, said) in zip(cases, outcomes, strict=True):
            counts.update([(name, outcome), ("all", outcome)])
            if outcome != "right":
                print(f"{outcome}: --case", *case, f" # {said}", file=sys.stderr)
    print("| Family | Right | Given up | False |\n|---|---|---|---|")
    for name in (*options.only, "all"):
        print(f"| {name} |", " | ".join(str(counts[name, each]) for each in ("right", "given up", "false")), "|")


if __name__ == "__main__":
    main()
