"""How numbers are spelled, on the command line and in files alike. The plain forms are those of Hydra's overrides."""

_DIGITS = r"[0-9](?:_?[0-9])*"
_UNSIGNED = r"(?:0|[1-9](?:_?[0-9])*)"
_POINTED = rf"(?:{_UNSIGNED}\.|{_UNSIGNED}?\.{_DIGITS})"

INTEGER = rf"[-+]?{_UNSIGNED}"
REAL = rf"[-+]?(?:(?:{_UNSIGNED}|{_POINTED})[eE][-+]?{_DIGITS}|{_POINTED}|(?i:inf|nan))"
POWER = r"[1-9][0-9]?\^-?[0-9][0-9]?"
SHORTHAND = rf"{POWER}|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
"""What Hydra's grammar lacks: 2^-7, and YAML's .inf and .nan."""


def shorthand_value(text: str) -> int | float:
    base, caret, power = text.partition("^")
    return int(base) ** int(power) if caret else float(text.replace(".", ""))
