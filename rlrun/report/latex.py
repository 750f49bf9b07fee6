"""Tables as LaTeX, and a document that has the whole report. Every label stays text."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from rlrun.analysis.parts import Table

_ROWS_ON_A_PAGE = 36
_COMMANDS = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": r"\ensuremath{-}",
    "∞": r"\ensuremath{\infty}",
    "≤": r"\ensuremath{\leq}",
    "≥": r"\ensuremath{\geq}",
    "▲": r"\ensuremath{\triangle}",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_FALLBACKS = r"""\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}
\providecommand{\resizebox}[3]{#3}"""
_PREAMBLE = r"""% Compile with pdflatex. For labels in other scripts than Latin and Greek, use xelatex and \setmainfont.
\documentclass{article}
\usepackage{iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\else\usepackage{fontspec}\fi
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\sloppy
\begin{document}
"""


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).rpartition(" ")[2].lower().replace("lamda", "lambda")
    return rf"\ensuremath{{\{name.capitalize() if letter.isupper() else name}}}"


_TRANSLATION = str.maketrans(_COMMANDS | {letter: _greek(letter) for letter in _GREEK})


def escaped(text: str) -> str:
    printable = "".join(mark if mark.isprintable() else " " for mark in text)
    # Two dashes or two quotes would be set as one sign.
    return re.sub(r"([-',])(?=\1)", r"\1{}", printable.translate(_TRANSLATION))


def _number(value: float) -> str:
    if math.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    text = f"{value:,.0f}" if isinstance(value, int) or 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", text).replace(",", "{,}")


def _is_known(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _cell(row: dict[str, Any], column: str) -> str:
    """With its interval or its standard error."""
    value = row.get(column)
    if not _is_known(value):
        return "--"
    if not isinstance(value, int | float) or column == "seed":
        return escaped(str(value))
    low, high, stderr = (row.get(f"{column} {name}") for name in ("low", "high", "stderr"))
    text = _number(value)
    if isinstance(low, float) and isinstance(high, float) and _is_known(low):
        text += rf"\ ({_number(low)},\ {_number(high)})"
    if isinstance(stderr, float) and _is_known(stderr):
        text += rf" \pm {_number(float(f'{stderr:.2g}'))}"
    return f"${text}$"


def _columns(table: Table) -> list[str]:
    """Each seed's score is left to the CSV."""
    joined = {f"{column} {name}" for column in table.columns for name in ("low", "high", "stderr")}
    return [column for column in table.columns if column not in joined and not re.fullmatch(r"seed \d+", column)]


def _tabulars(table: Table) -> Iterator[str]:
    columns = _columns(table)
    alignment = "".join("l" if any(isinstance(row.get(name), str) for row in table.rows) else "r" for name in columns)
    for first in range(0, len(table.rows), _ROWS_ON_A_PAGE):
        rows = [[_cell(row, column) for column in columns] for row in table.rows[first : first + _ROWS_ON_A_PAGE]]
        header, *lines = (" & ".join(cells) + r" \\" for cells in [list(map(escaped, columns)), *rows])
        yield "\n".join(
            [
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{alignment}}}",
                *(r"\toprule", header, r"\midrule", *lines, r"\bottomrule"),
                r"\end{tabular}}",
            ]
        )


def table_source(table: Table) -> str:
    """To `\\input` within a float. It uses booktabs and graphicx if they are loaded, and needs neither."""
    return f"% {escaped(table.caption)}\n{{{_FALLBACKS}\n" + "\n\n".join(_tabulars(table)) + "}\n"


def document(methods: str, sections: list[dict[str, Any]]) -> str:
    """`sections` are as the page has them."""
    blocks = [r"\section*{Methods}", escaped(methods)]
    for section in sections:
        blocks.append(rf"\section*{{{escaped(section['title'])}}}")
        for part in section["parts"]:
            name = part["file"].rpartition("/")[2]
            caption = rf"{{\small {escaped(part['caption'])}\par}}"
            if "image" in part:
                picture = rf"\includegraphics[width=\linewidth,height=0.36\textheight,keepaspectratio]{{{name}.pdf}}"
                blocks.append(rf"\begin{{minipage}}{{\linewidth}}{picture}\par{caption}\end{{minipage}}\bigskip")
            else:
                blocks.append(rf"\input{{{name}.tex}}\par\nopagebreak{caption}\bigskip")
    return _PREAMBLE + "\n\n".join(blocks) + "\n\\end{document}\n"
