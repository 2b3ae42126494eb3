"""Names, text and numbers are spelt in ASCII LaTeX. All that a user wrote passes through here, and stays text."""

from __future__ import annotations

import re
import string
import unicodedata
from itertools import groupby

from cvxc.report.latex.formula import Formula, Level, added, negated

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega varepsilon vartheta varphi varsigma ell"
)
_GREEK = dict(zip("αβγδϵζηθικλμνξπρστυϕχψωΓΔΘΛΞΠΣΥΦΨΩεϑφςℓ", _GREEK_NAMES.split(), strict=True))
_ACCENT_NAMES = "grave", "acute", "hat", "tilde", "bar", "breve", "dot", "ddot", "mathring", "check"
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c", _ACCENT_NAMES, strict=True))
_ACCENT_SUFFIXES = ("hat", "bar", "tilde")
_DIGITS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", string.digits)
_LETTERS = frozenset(string.ascii_letters + string.digits)
_PLAIN_TEXT = _LETTERS | frozenset('.,:;!?()+-*/=@|"')
# The renderers differ on escapes inside `\text`, so these stand outside it. The braces keep `<` from opening a tag.
_SYMBOLS = {
    **{character: "\\" + character for character in " _#$%&{}"},
    **{character: f"{{{character}}}" for character in "<>[]"},
    **{character: rf"{{\{name}}}" for character, name in {**_GREEK, "µ": "mu", "\\": "backslash", "~": "sim"}.items()},
    "^": r"\hat{\ }",
    "`": r"\grave{\ }",
    "'": r"\text{'}",
}
_LETTER_AND_ACCENTS = re.compile(f".[{''.join(_ACCENTS)}]{{0,2}}", re.DOTALL)
_STEM_AND_SUFFIX = re.compile(r"([^_]*[^_0-9₀-₉])(?:_([^_]+)|([0-9₀-₉]+))")
_MOST_DIGITS, _ROUNDED_DIGITS = 10, 6  # A number with more digits was computed, not typed.


def spelt(text: str, font: str, plain: frozenset[str] = _LETTERS) -> str:
    """Runs of plain characters in this font, and a symbol for each other character."""
    runs = groupby(_characters(text), plain.__contains__)
    return "".join(
        rf"\{font}{{{''.join(run)}}}" if is_plain else "".join(_symbol(one, font) for one in run)
        for is_plain, run in runs
    )


def quoted(text: str) -> Formula:
    return Formula(spelt(f'"{text}"', "texttt", _PLAIN_TEXT))


def holds_text(x: Formula) -> bool:
    return r"\texttt{" in x.text


def _characters(text: str) -> list[str]:
    """Each character with its accents. Other decompositions, as of Hangul, would only multiply the code points."""
    apart = (unicodedata.normalize("NFD", one) for one in text)
    kept = (parts if set(parts[1:]) <= _ACCENTS.keys() else one for one, parts in zip(text, apart, strict=True))
    return _LETTER_AND_ACCENTS.findall("".join(kept))


def _symbol(character: str, font: str = "") -> str:
    base = character[0]
    if base in string.digits and font:  # An italic 0 looks like θ.
        text = rf"\mathrm{{{base}}}"
    elif base in _LETTERS:
        text = rf"\{font}{{{base}}}" if font else base
    else:
        text = _SYMBOLS.get(base) or rf"\langle\mathrm{{U{{+}}{ord(base):04X}}}\rangle{{}}"
    for accent in character[1:]:
        text = rf"\{_ACCENTS[accent]}{{{text}}}"
    return text


def letter(name: str) -> str | None:
    """The one symbol that a name such as `x`, `theta` or `θ̂` stands for."""
    if name in _GREEK.values():
        return "\\" + name
    if name in _GREEK:
        return "\\" + _GREEK[name]
    return _symbol(characters[0]) if len(characters := _characters(name)) == 1 else None


def verbatim(name: str) -> Formula:
    if len(_characters(name)) == 1:
        return Formula(letter(name) or "")
    return Formula(spelt(name, "mathit", frozenset(string.ascii_letters)), ends_in_word=True)


def apparent_owner(name: str) -> str | None:
    """The name whose entry this one's symbol looks like, as `x1` and `x_i` do. No entry has the index 0."""
    if not (match := _STEM_AND_SUFFIX.fullmatch(name)):
        return None
    suffix = (match[2] or match[3]).translate(_DIGITS)
    return match[1] if suffix != "0" and (suffix.isdigit() or letter(suffix)) else None


def symbol(name: str) -> Formula:
    if single := letter(name):
        return Formula(single)
    if not (match := _STEM_AND_SUFFIX.fullmatch(name)):
        return verbatim(name)
    stem, word, digits = match.groups()
    single = letter(stem)
    if digits:
        return Formula(f"{single or verbatim(stem).text}_{{{digits.translate(_DIGITS)}}}", scripts="_")
    if not single:
        return verbatim(name)
    if word in _ACCENT_SUFFIXES:
        return Formula(rf"\{word}{{{single}}}")
    return Formula(f"{single}_{{{letter(word) or spelt(word, 'mathrm')}}}", scripts="_")


def operator_name(name: str) -> Formula:
    if single := letter(name):
        return Formula(single)
    if _LETTERS.issuperset(name):  # MathJax would put spaces around anything else here.
        return Formula(rf"\operatorname{{{name}}}")
    return Formula(rf"\mathop{{{spelt(name, 'mathrm')}}}\nolimits")


def number(value: complex) -> Formula:
    if isinstance(value, complex):
        size = number(abs(value.imag)).text
        imaginary = Formula(r"\mathrm{i}") if size == "1" else Formula(size + r"\mathrm{i}", Level.SCALED)
        if value.real:
            return added([number(value.real), imaginary], [1, value.imag])
        return negated(imaginary) if value.imag < 0 else imaginary
    return negated(_magnitude(-value.real)) if value.real < 0 else _magnitude(value.real)


def _magnitude(value: float) -> Formula:
    is_whole = value % 1 == 0 and value < 1e15
    if not is_whole and float(f"{value:.{_MOST_DIGITS}g}") != value:
        value = float(f"{value:.{_ROUNDED_DIGITS}g}")
    mantissa, _, exponent = f"{value:.{_MOST_DIGITS - 1}e}".partition("e")
    mantissa, power = mantissa.rstrip("0").rstrip("."), int(exponent)
    is_round = len(mantissa) <= len("1.23") and float(f"{mantissa}e{power}") == value
    if -4 <= power < (6 if is_round else 15):
        return Formula(repr(float(value)).removesuffix(".0"))
    if mantissa == "1":
        return Formula(f"10^{{{power}}}", scripts="^")
    return Formula(rf"{mantissa} \times 10^{{{power}}}", Level.PRODUCT)
