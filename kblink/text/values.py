"""Reading attributes' values: numbers as people write them, and codes without punctuation."""

import regex

from kblink.text.folding import fold, plain_punctuation

_MISSING = frozenset(["", "n/a", "#n/a", "nan", "null", "none", "unknown"])
_SEPARATORS = regex.compile(r"[^\p{L}\p{N}]+")
_UNTELLING = regex.compile(r"(?!(?<=\d)[.,]\d|^-\d|[-+#]+$)[^\p{L}\p{N}]")
_AMOUNT = regex.compile(
    r"(?:\p{Lu}{1,3} ?)?(?P<sign>[-−]?)\p{Sc}? ?(?P<digits>[.,]?\d(?:[\d.,'’ \u00a0\u202f]*\d)?)"
    r"(?P<exponent>[eE][-+]?\d{1,2})?(?:[.,]-?)? ?(?:\p{Sc}|%|(?P<unit>\p{L}{1,3})\.?)?"
)
_THOUSANDS = regex.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*")
_LONGEST_NUMBER = 40


def is_missing(value: str) -> bool:
    """Whether a cell only says that it has no value."""
    return value.strip().lower() in _MISSING or not squeezed(value)


def squeezed(value: str) -> str:
    """A value's letters and digits, so that "KX-TG6700B" equals "kxtg6700b"."""
    return _SEPARATORS.sub("", fold(value))


def text_key(value: str) -> str:
    """As `squeezed`, but with signs and decimal points: "A+" is not "A-", nor "1.5 l" "15 l"."""
    return _UNTELLING.sub("", fold(value).strip()).replace(",", ".")


def unit_in(value: str) -> str:
    """The letters after a cell's number."""
    found = len(value) <= _LONGEST_NUMBER and _AMOUNT.fullmatch(value.strip())
    return (found["unit"] or "").lower() if found else ""


def numbers_in(value: str) -> tuple[float, ...]:
    """What a cell such as "$1,299.00" or "12,5 kg" may mean: "1.200" has two readings."""
    if len(value) > _LONGEST_NUMBER or not (
        found := _AMOUNT.fullmatch(plain_punctuation(value).strip())
    ):
        return ()
    digits = regex.sub(r"[^\d.,]", "", found["digits"])
    mark = max(".,", key=digits.rfind)
    whole, _, decimals = digits.rpartition(mark) if mark in digits else (digits, "", "")
    as_decimal = [] if mark in whole else [f"0{regex.sub('[.,]', '', whole)}.{decimals}"]
    as_whole = [regex.sub("[.,]", "", digits)] if _THOUSANDS.fullmatch(digits) else []
    readings = as_decimal + as_whole if mark == "." else as_whole + as_decimal
    sign, exponent = "-" * len(found["sign"]), found["exponent"] or ""
    return tuple(float(f"{sign}{reading}{exponent}") for reading in readings)
