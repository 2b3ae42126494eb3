"""This module reads the Conic Benchmark Format of H. A. Friberg, in versions 1 to 4."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from math import isqrt

import numpy as np

from cvxc.base.diagnostics import listing, shorten
from cvxc.exchange.lines import Lines
from cvxc.exchange.problem import Cone, ConicProblem, Entries, mirrored
from cvxc.linalg.arrays import Floats

_NEWEST = 4
# Each cone has the least size that it can have.
_CONES = {"F": 0, "L+": 0, "L-": 0, "L=": 0, "Q": 1, "QR": 2, "EXP": 3, "EXP*": 3, "ONENORM": 1, "INFNORM": 1}
_CONES |= {"SVECPSD": 1, "GMEANABS": 2, "GMEANABS*": 2}
_POWER_CONE = re.compile(r"@([0-9]{1,9}):(POW\*?)")
# For each list of coefficients, this is what its rows are, and what its columns are. None is the objective or 1.
_COORDINATES = {
    "OBJACOORD": (None, "VAR"),
    "OBJFCOORD": (None, "PSDVAR"),
    "ACOORD": ("CON", "VAR"),
    "FCOORD": ("CON", "PSDVAR"),
    "BCOORD": ("CON", None),
    "HCOORD": ("PSDCON", "VAR"),
    "DCOORD": ("PSDCON", None),
}
_NOUNS = {"VAR": "variable", "PSDVAR": "matrix variable", "CON": "constraint", "PSDCON": "matrix constraint"}


def read_cbf(text: Iterable[str], file: str) -> ConicProblem:
    stripped = enumerate(map(str.strip, text), 1)
    return _Reader(Lines((line for line in stripped if line[1] and line[1][0] != "#"), file)).problem()


class _Reader:
    def __init__(self, lines: Lines) -> None:
        self.lines, self.entries, self.maximize = lines, Entries(), False
        self.integers: list[int] = []
        self.cones: dict[str, list[Cone]] = {"VAR": [], "CON": []}
        self.sides: dict[str, list[int]] = {"PSDVAR": [], "PSDCON": []}
        self.weights: dict[str, list[Floats]] = {"POW": [], "POW*": []}

    def problem(self) -> ConicProblem:
        self._sections()
        scalars, sides = self._count("VAR"), self.sides["PSDVAR"]
        if not scalars and not sides:
            raise self.lines.error("the file ends here, and declares no variable")
        # The cones of the variables follow all constraints, as rows of the identity.
        cones = [*self.cones["CON"], *(Cone("PSD", side**2) for side in self.sides["PSDCON"])]
        self.entries.add(sum(cone.size for cone in cones) + np.arange(scalars), np.arange(scalars), np.ones(scalars))
        problem = self.entries.problem(self.maximize, scalars, sides, cones + self.cones["VAR"])
        return replace(problem, integers=self.integers)

    def _sections(self) -> None:
        lines, seen = self.lines, dict[str, int]()
        structure = {"VER": self._version, "OBJSENSE": self._sense, "INT": self._integers}
        structure |= {f"{kind}CONES": partial(self._weights, kind) for kind in self.weights}
        structure |= {name: partial(self._cones, name) for name in self.cones}
        structure |= {name: partial(self._sides, name) for name in self.sides}
        data = {"OBJBCOORD": self._offset}
        data |= {name: partial(self._coefficients, name) for name in _COORDINATES}
        while (keyword := lines.next()) is not None:
            if not seen and keyword != "VER":
                raise lines.error("a file in the Conic Benchmark Format starts with `VER`")
            if keyword == "CHANGE":
                raise lines.error("the file holds a series of problems", help="for the first, cut it off at this line")
            if keyword in seen:
                raise lines.error(f"there is already a section `{keyword}`, on line {seen[keyword]}")
            if keyword in structure and seen.keys() & data.keys():
                raise lines.error(f"`{keyword}` must come before all coefficients")
            if not (read := (structure | data).get(keyword)):
                hint = f"the section `{[*seen][-1]}` may have more lines than it declares"
                raise lines.error(f"`{shorten(keyword)}` is no keyword of the Conic Benchmark Format", help=hint)
            seen[keyword] = lines.current[0]
            read()
        if "OBJSENSE" not in seen:
            raise lines.error("the file ends here, and has no section `OBJSENSE`")

    def _version(self) -> None:
        if self.lines.counts("the version", least=1)[0] > _NEWEST:
            raise self.lines.error(f"cvxc reads versions 1 to {_NEWEST} of the Conic Benchmark Format")

    def _sense(self) -> None:
        if (sense := self.lines.text("`MIN` or `MAX`")) not in ("MIN", "MAX"):
            raise self.lines.error("expected `MIN` or `MAX`")
        self.maximize = sense == "MAX"

    def _integers(self) -> None:
        lines, last = self.lines, self._count("VAR") - 1
        for _ in range(lines.counts("the number of integer variables")[0]):
            self.integers += lines.counts("an integer variable")
            if self.integers[-1] > last:
                raise lines.error(f"the variable is out of range: it must be from 0 to {last}")

    def _weights(self, kind: str) -> None:
        lines = self.lines
        (count, total), header = lines.counts("the number of cones", "that of their weights"), lines.current
        for _ in range(count):
            weights = []
            for _ in range(lines.counts("the number of weights", least=1)[0]):
                weights.append(lines.numbers(lines.words("a weight"), "a weight")[0])
                if weights[-1] <= 0:
                    raise lines.error("a weight must be positive")
            self.weights[kind].append(np.divide(weights, max(weights)))
        if (found := sum(map(len, self.weights[kind]))) != total:
            raise lines.error(f"this declares {total:,} weights, but the cones have {found:,}", header)

    def _cones(self, section: str) -> None:
        lines = self.lines
        total, count = lines.counts(f"the number of {_NOUNS[section]}s", "that of their cones")
        lines.reserve(total)
        header = lines.current
        self.cones[section] = [self._cone(*lines.words("a cone", "its size")) for _ in range(count)]
        if (found := self._count(section)) != total:
            raise lines.error(f"this declares {total:,} {_NOUNS[section]}s, but their cones have {found:,}", header)

    def _cone(self, name: str, size: str) -> Cone:
        lines = self.lines
        if power := _POWER_CONE.fullmatch(name):
            if int(power[1]) >= len(listed := self.weights[power[2]]):
                raise lines.error(f"no earlier section `{power[2]}CONES` gives the weights of `{name}`")
            weights = listed[int(power[1])]
            return Cone(power[2], lines.whole(size, "its size", len(weights)), tuple(weights / weights.sum()))
        if name not in _CONES:
            known = listing([*_CONES, "@k:POW", "@k:POW*"], most=len(_CONES) + 2)
            raise lines.error(f"cvxc knows no cone `{shorten(name)}`", help=f"it reads {known}")
        cone = Cone(name, lines.whole(size, f"the size of `{name}`", _CONES[name]))
        if name.startswith("EXP") and cone.size != 3:
            raise lines.error(f"the size of `{name}` must be 3")
        if name == "SVECPSD" and isqrt(8 * cone.size + 1) ** 2 != 8 * cone.size + 1:
            raise lines.error("the size of `SVECPSD` must be that of a triangle, n(n + 1)/2")
        return cone

    def _sides(self, section: str) -> None:
        for _ in range(self.lines.counts(f"the number of {_NOUNS[section]}s")[0]):
            (side,) = self.lines.counts("the side of a matrix", least=1)
            self.lines.reserve(side**2, side)
            self.sides[section].append(side)

    def _count(self, section: str) -> int:
        return len(self.sides[section]) if section in self.sides else sum(cone.size for cone in self.cones[section])

    def _offset(self) -> None:
        self.entries.add(-1, -1, self.lines.numbers(self.lines.words("a number"), "the objective's constant"))

    def _coefficients(self, keyword: str) -> None:
        lines, owners = self.lines, [one for one in _COORDINATES[keyword] if one]
        matrix = next((one for one in owners if one in self.sides), None)
        names = [*(_NOUNS[one] for one in owners), *(("row", "column") if matrix else ())]
        found = lines.coordinates(names, lines.counts("the number of entries")[0])
        lines.require_within(found, {_NOUNS[one]: self._count(one) for one in owners}, 0)
        places, values = dict(zip(owners, found.indices, strict=False)), found.values
        if matrix:
            sides, which = np.array(self.sides[matrix], int), places[matrix]
            lines.require_within(found, dict.fromkeys(names[-2:], sides[which]), 0, skip=len(owners))
            starts = self._count(matrix.removeprefix("PSD")) + np.cumsum(sides**2) - sides**2
            positions, copied = mirrored(starts[which], sides[which], *found.indices[-2:])
            places, values = {one: at[copied] for one, at in places.items()} | {matrix: positions}, values[copied]
        lines.require_distinct(found, is_symmetric=bool(matrix))
        rows, columns = (places[one] if one else -1 for one in _COORDINATES[keyword])
        self.entries.add(rows, columns, values)
