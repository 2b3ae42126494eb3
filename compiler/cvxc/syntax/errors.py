"""A syntax error says what was expected, and hints at what was probably meant."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence, Set

from cvxc.base.diagnostics import CvxError, Edit, Source, Span, listing, nearest, shorten
from cvxc.syntax.lines import ENDS_VALUE, OBJECTIVES, STARTS_VALUE, Word
from cvxc.syntax.tree import Declaration

_STATEMENT_WORDS = ("minimize", "maximize", "variable", "parameter", "output", "function")
_RESERVED = {"FOR", "IN", "IF", "AND", "OR", "NOT", "END", "CLOSE", *OBJECTIVES, *map(str.upper, _STATEMENT_WORDS)}
_RESERVED |= {"VARIABLES", "PARAMETERS"}

_ABBREVIATIONS = {"min": "minimize", "max": "maximize", "var": "variable", "param": "parameter", "st": "subject to"}

# These say what to write for text that holds a character the language lacks. Each pattern is matched at that character.
_HABITS = (
    (r"\.T\b", "the transpose is written `A'`"),
    (r"\.'", "the transpose is written `A'`"),
    (r"\.\.|…", "a range is written `1:n`, and a sum over it `sum(x[i] for i in 1:n)`"),
    (r"\.[^\W\d]", "functions are called by their bare name, as in `sum(x)` and `rows(A)`"),
    (r"\|\||[‖∥]", "a norm is written `norm2(x)`, `norm1(x)` or `norm_inf(x)`"),
    (r"\|", "an absolute value is written `abs(x)`, and a logical or is `or`"),
    (r"⁻¹", "an inverse is written `inv(A)`"),
    (r"[¹²³⁰⁴-⁹ⁿ⁻]", "a power is written `x^2`"),
    (r"[Σ∑]", "a sum is written `sum(x)` or `sum(x[i] for i in 1:n)`"),
    (r"√", "a root is written `sqrt(x)`"),
    (r"∞", "infinity is written `inf`"),
    (r"[∈∀]", "a loop is written `x[i] >= 0 for i in 1:n`, and a cone `(t, x) in soc`"),
    (r"[·⋅∙∗]", "a product is written `a*b`, and an inner product `x'*y`"),
    (r"[⊙∘]", "the entrywise product is written `x.*y`"),
    (r"[⟨〈]", "an inner product is written `x'*y` or `dot(x, y)`"),
    (r"÷", "a quotient is written `a/b`"),
    (r"[–—‐‑]", "this is a dash; the minus sign is `-`"),
    (r"[≻≺]", "a matrix inequality is written `A >> B`, and is not strict"),
    (r"[′⊤`´]", "the transpose is written `A'`"),
    (r"%\*%", "the matrix product is written `A*x`"),
    (r"(?<=\w)\$\w", 'a column is written `D[:, "age"]`'),
    (r"%", "a comment starts with `#`, and a remainder is `mod(a, b)`"),
    (r"[{}]", "brackets are `( )`, and an index is written `x[i]`"),
    (r"&", "a logical and is `and`"),
    (r"~=", "the test for unequal values is `a != b`"),
    (r"[~!]", "a logical not is `not`"),
    (r"\\", "a linear system is solved by `solve(A, b)`, and a line goes on after an operator without any mark"),
    (r"[\"“”]", "this text is never closed"),
    (r"‘", 'text goes in double quotes: `"age"`'),
)
# These marks of other languages each have one counterpart. A pattern must match around the character that is blamed.
_COUNTERPARTS = (
    (r"\.T\b|[′⊤´]", "'"),
    (r"%\*%|∗", "*"),
    (r"[⊙∘]", ".*"),
    (r"[–—‐‑]", "-"),
    (r"(?<=[\w)])\.\.(?=[\w(])", ":"),
    (r"÷", "/"),
    (r"∞", "inf"),
    (r"²(?![⁰¹²³⁴-⁹])", "^2"),
    (r"³(?![⁰¹²³⁴-⁹])", "^3"),
    (r"~=", "!="),
    (r"≻", ">>"),
    (r"≺", "<<"),
    (r"=<", "<="),
    (r"=>", ">="),
    (r"(?<![<>=])=(?![<>=])", "=="),
    (r" *(?<![<>=])=(?![<>=]) *", " in "),
    (r"\b(np|cp|numpy|cvxpy)\.", ""),
    (r"(?<=\w)\$(\w+)", r'[:, "\1"]'),
    (r"(?<=[\d)])(?=[^\W\dij]|\(|[ij]\w)", "*"),
    (r"(?m)^([ \t]*)(%+|//)", r"\1#"),
)
_REACH = 200  # A mark is looked for within so many characters of the blamed one, since a line may be megabytes long.


def _counterparts(blamed: Span) -> list[Edit]:
    return [
        Edit(match.expand(counterpart), Span(blamed.source, *match.span()))
        for pattern, counterpart in _COUNTERPARTS
        for match in re.compile(pattern).finditer(blamed.source.text, blamed.start - _REACH, blamed.start + _REACH)
        if match.start() <= blamed.start < max(match.end(), match.start() + 1)
    ]


def stray_character(source: Source, position: int) -> CvxError:
    character = source.text[position]
    hint = next((hint for pattern, hint in _HABITS if re.compile(pattern).match(source.text, position)), "")
    shown = f"`{character}`" if character.isprintable() else unicodedata.name(character, f"U+{ord(character):04X}")
    span = Span(source, position, position + 1)
    return CvxError(f"the character {shown} has no meaning here", span, help=hint, fixes=_counterparts(span))


def arrow_hint(name: Span) -> str:
    """R's assignment parses as a comparison. One with a negative number, as x<-1 is, may well be meant."""
    is_assigned = re.compile(r"\s*<-(?![\d.])").match(name.source.text, name.end)
    return f"a definition is written `{name.text} = ...`" if is_assigned else ""


def doubtful_declaration(declared: Sequence[Declaration], special: Declaration) -> CvxError:
    """Only some names of the statement have an attribute, or a default."""
    hint = "declare each by itself: `{}`".format("; ".join(f"{one.kind} {one.span.text}" for one in declared))
    span = declared[0].span.to(declared[-1].span)
    fixes = [Edit(f"; {special.kind} ".join(one.span.raw for one in declared), span)]
    if not any(one.default for one in declared):
        words = " ".join(one.name for one in special.attributes)
        each = ", ".join(one.span.text if one.attributes else f"{one.span.text} {words}" for one in declared)
        hint = f"if it is, write `{special.kind} {each}`; if not, {hint}"
        fixes.insert(0, Edit(each, span))
    message = "in one statement, either each name or none has an attribute; likewise a default"
    return CvxError(message, special.span, note="is this meant for the other names too?", help=hint, fixes=fixes)


def unexpected(statement: list[Word], at: int, accepted: Set[str]) -> CvxError:
    """The error for word `at` of a statement, whose last word is its stop."""
    found = statement[at]
    what = "the end of the statement" if found.type == "_STOP" else f"`{shorten(found)}`"
    message = f"expected {_expectation(accepted)}, but found {what}"
    fixes = _counterparts(found.span)
    if keyword := _keyword_meant(statement, at):
        fixes.append(Edit(keyword, statement[0].span))
    return CvxError(message, found.span, help=_hint(statement, at, accepted), fixes=fixes)


def _keyword_meant(statement: list[Word], at: int) -> str:
    """A name that starts a statement and has a value right after it may be a misspelt keyword."""
    first = statement[0]
    if at != 1 or first.type != "NAME" or statement[at].type not in STARTS_VALUE:
        return ""
    return _ABBREVIATIONS.get(first.lower()) or nearest(first, (*_STATEMENT_WORDS, "subject to"))


def _expectation(accepted: Set[str]) -> str:
    if "VARIABLE" in accepted:
        return "a statement"
    if "NUMBER" in accepted:
        return "a value"
    words = {"NAME": "a name", "SIGN": "an operator", "EQUALS": "`=`", "IN": "`in`", "COMMA": "`,`", "RPAR": "`)`"}
    words |= {"RSQB": "`]`", "_STOP": "the end of the statement"}
    if "SIGN" in accepted:
        accepted = accepted - {"EQUALS"}
    return listing([text for kind, text in words.items() if kind in accepted], "or") or "`(`"


def _hint(statement: list[Word], at: int, accepted: Set[str]) -> str:
    first, found, before = statement[0], statement[at], statement[at - 1] if at else None
    after = statement[min(at + 1, len(statement) - 1)]
    for name, sign in ((found, after), (before, found)):
        if name is not None and name.kind in _RESERVED and sign.type == "EQUALS":
            return f"`{name}` is a reserved word; choose another name"
    if before is not None and {"EQUALS", "COMPARE"} in ({before.type, found.type}, {found.type, after.type}):
        return "the comparisons are `<=`, `>=` and `==`"
    if found.type == "EQUALS" and before is not None:
        if "IN" in accepted:
            return "a loop is written `for i in 1:n`"
        return "an equality is written `==`; a single `=` gives a name to an expression"
    if found.type == "COMPARE" and first.kind in ("VARIABLE", "VARIABLES"):
        return "a sign is declared as in `variable x(3) nonneg`, and any other bound is a constraint of its own"
    if found.type == "FOR":
        return "`for` follows a constraint, or stands inside `sum(...)`, `mean(...)`, `max(...)`, `min(...)` or `[...]`"
    if found.type == "IN":
        return "a bound is written `0 <= x <= 1`, and a cone `(t, x) in soc`"
    if found.kind in OBJECTIVES and before is not None and before.type == "LABEL":
        return "an objective takes no label"
    if found.kind in _RESERVED and "NAME" in accepted and "VARIABLE" not in accepted:
        return f"`{found}` is a reserved word; choose another name"
    if found.type == "TRANSPOSE":
        return 'text goes in double quotes: `"age"`'
    if before is None:
        is_operator = found.type in ("TIMES", "COMPARE")
        return "to continue a statement, end the line before with the operator" if is_operator else ""
    if before.type == "TIMES" and found.type == "TIMES":
        return "a comment starts with `#`" if found == "/" else "a power is written `x^2`"
    if found.type == "COMMA" and found.bracket is None:
        return "separate statements with `;` or a new line, and write a loop as `x[i] >= 0 for i in 1:n`"
    if found.type == "RSQB" and before.type in ("SEMICOLON", "COMMA"):
        return f"remove the last `{before}`"
    if "COLON" in (found.type, before.type) and found.bracket is not None:
        return "a range has both its ends, as in `x[2:end]`"
    if before.type in ENDS_VALUE and found.type in STARTS_VALUE:
        if keyword := _keyword_meant(statement, at):
            return f"did you mean `{keyword}`?"
        if before.type == "NUMBER" and found == "im" and before.span.end == found.span.start:
            return f"an imaginary number is written `{before}i`"
        if "TIMES" in accepted:
            return "a product needs its `*`, as in `2*x` and `A*x`"
    return ""
