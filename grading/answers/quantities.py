"""The numbers in a piece of cleaned text, each read exactly, with its unit."""

import re
from fractions import Fraction
from typing import NamedTuple

from grading.answers import numerals
from grading.answers.stated import readable
from grading.answers.units import UNIT_AFTER, UNITS, converted
from grading.errors import BadAssertion
from grading.phrases import quoted

MOST_DIGITS = 400
_DECIMAL_COMMA = (
    "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb nl nn no "
    "pl pt ro ru sk sl sq sr sv tr uk uz vi en-za"
)
_DECIMAL_POINT = (
    "am ar bn en fa fil ga gu he hi ja km kn ko ml mr ms mt my ne pa si sw ta te th tl ur zh "
    "de-ch de-li it-ch es-mx es-us es-pr es-do es-gt es-hn es-ni es-pa es-pe es-sv"
)
_SCALES = {
    10**2: "hundred|百",
    10**3: "thousand|千|mil|tausend|mille|тысяч|الف|천",
    10**4: "万|만",
    10**5: "lakhs|lakh|十万",
    10**6: "millionen|millones|millions|million|millón|milhões|mio|млн|مليون|百万",
    10**7: "crores|crore|千万",
    10**8: "亿|억",
    10**9: "billion|bn|milliarden|milliards|milliard|mil millones|млрд|مليار|十亿",
    10**10: "百亿",
    10**11: "千亿",
    10**12: "trillion|万亿",
    12: "dozen",
}
_SCALE_OF = {name: size for size, names in _SCALES.items() for name in names.split("|")}
_LETTER_SCALES = {"k": 10**3, "K": 10**3, "m": 10**6, "M": 10**6, "B": 10**9}
_SCALE_NAMES = "|".join(sorted(_SCALE_OF, key=len, reverse=True))
_SCALE = re.compile(rf" ?(?!千[米克瓦卡])({_SCALE_NAMES})(?:(?<![a-z])|(?![a-z]))", re.I)
_LETTER_SCALE = re.compile(r"[kKmMB](?![A-Za-z/^])")

_DIGITS = (
    r"(?:[1-9]\d{0,2}(?: \d{3}(?![\d/]))++(?:[.,]\d+)?"
    r"|\d++(?:[.,']\d++)*+|(?<![\w.])\.\d+)"
)
_NUMBER = re.compile(
    r"(?P<sign>(?<![0-9a-z)%-])-|(?<=[={] )- |(?<=[={])- |(?<=\bis )- "
    r"|\b(?:negative|minus) |负|零下|マイナス)?"
    r"(?:(?P<currency>[$€£¥₹₩]|\b(?:usd|eur|gbp|cny|rmb|jpy|inr|chf))(?: ?(?P<late_sign>-)| )?)?"
    r"(?P<percent>百分之)?"
    r"(?:(?P<moment>\d{4}-\d\d?-\d\d?|\d\d?[/-]\d\d?[/-]\d{2,4}|\d{1,4}(?::\d\d?)+)(?!\d)"
    rf"|(?:(?P<whole>\d{{1,9}})(?: | and )(?=\d{{1,3}}/\d))?(?P<digits>{_DIGITS})"
    rf"(?: ?/ ?(?P<below>-?{_DIGITS}))?"
    r"(?:(?:e| ?(?:[x×*·]|\\times|\\cdot) ?10\^[{(]?)(?P<tens>[-+]?\d+)[})]?"
    r"|\^[{(]?(?P<power>-?\d+)(?![./]\d)[})]?)?"
    rf"|(?:(?P<parts>{numerals.CHINESE_NUMERAL})分之)?(?P<chinese>{numerals.CHINESE_NUMERAL})"
    rf"|(?P<english>{numerals.ENGLISH_NUMERAL})"
    r"(?:[ -](?P<ordinal>half|halves|thirds?|quarters?|fourths?|fifths?|tenths?)\b)?)",
    re.I,
)
_PARTS = {"hal": 2, "thi": 3, "qua": 4, "fou": 4, "fif": 5, "ten": 10}
_AND_A_HALF = re.compile(" and a half", re.I)
_NEXT_PART = re.compile(r"(?: and | )?")
_IN_NAME = re.compile(r"[A-Za-z_]-?\Z")  # B12, GPT-4
_LATEX_FORMULA = re.compile(r"\$(?=\S)([^$\n]{1,80})(?<=\S)\$(?!\d)")
_LATEX_FRACTION = re.compile(
    r"(?:(\d) ?)?\\[dt]?frac ?(?:\{ ?(-?[\d.,]+) ?\}|(\d)) ?(?:\{ ?(-?[\d.,]+) ?\}|(\d))"
)


class Quantity(NamedTuple):
    amount: Fraction | None  # None for what only looks like a number: a date, a time, 1.2.3.
    unit: str
    written: str
    start: int
    end: int
    spelled: bool

    def amounts_in(self, unit: str) -> list[Fraction]:
        """What it may mean in a unit ("" for none). Empty if it measures something else."""
        amount = self.amount
        if amount is None:
            return []
        if self.unit and unit:
            same = converted(amount, self.unit, unit)
            return [] if same is None else [same]
        # 25% is 0.25, and also answers "how many percent?"; 0.25% is never 0.25.
        if self.unit and (percent := converted(amount, self.unit, "%")) is not None:
            return [percent / 100, amount] if abs(amount) >= 1 else [percent / 100]
        if unit and (share := converted(amount * 100, "%", unit)) is not None:
            return [share, amount] if abs(amount) >= 1 else [share]
        return [amount]


def uses_decimal_comma(locale: str) -> bool:
    tag = locale.lower().replace("_", "-")
    for name in (tag, tag.partition("-")[0]):
        if name in _DECIMAL_POINT.split():
            return False
        if name in _DECIMAL_COMMA.split():
            return True
    raise BadAssertion(f"`config.locale` must be a language such as de or pt-BR, not “{locale}”.")


def plain_notation(text: str) -> str:
    """LaTeX's formulas, fractions and degrees as they are typed."""
    text = _LATEX_FORMULA.sub(r"\1", text.replace("$$", ""))
    if "\\" not in text:
        return text
    text = _LATEX_FRACTION.sub(_typed_fraction, text)
    return re.sub(r"\^\{?\\circ\}?", "°", text)


def _typed_fraction(match: re.Match[str]) -> str:
    whole = f"{match[1]} " if match[1] else ""
    return f"{whole}{match[2] or match[3]}/{match[4] or match[5]}"


def sole_quantity(text: str, decimal_comma: bool = False) -> Quantity | None:
    """The quantity that is the whole of this text."""
    text = plain_notation(readable(text)).strip().removeprefix("+").removesuffix(".")
    found = quantities_in(text, decimal_comma)
    whole = found and found[0].written == text and found[0].amount is not None
    return found[0] if whole else None


def expected_quantity(value: str | int | float, decimal_comma: bool) -> Quantity:
    found = sole_quantity(str(value), decimal_comma and isinstance(value, str))
    if found is None:
        raise BadAssertion(f"The expected value {quoted(str(value))} is not a number.")
    return found


def quantities_in(text: str, decimal_comma: bool) -> list[Quantity]:
    found: list[Quantity] = []
    position = 0
    while match := _NUMBER.search(text, position):
        quantity = _quantity(match, decimal_comma)
        position = quantity.end
        in_name = _IN_NAME.search(text, max(0, match.start() - 2), match.start())
        if in_name and not match["currency"] and not (found and found[-1].end >= in_name.end() - 1):
            continue
        if found and (joined := _joined(found[-1], quantity, text)):
            found[-1] = joined
        else:
            found.append(quantity)
    return found


def _quantity(match: re.Match[str], decimal_comma: bool) -> Quantity:
    text, end = match.string, match.end()
    try:
        amount: Fraction | None = _amount(match, decimal_comma)
    except (ValueError, ZeroDivisionError):
        amount = None
    scale = Fraction(1)
    if amount and (half := _AND_A_HALF.match(text, end)):
        amount, end = amount + Fraction(1, 2), half.end()
    if word := _SCALE.match(text, end):
        scale, end = Fraction(_SCALE_OF.get(word[1].lower(), 1)), word.end()
    # 5m is five metres and 300K a temperature, unless they are money.
    elif (letter := _LETTER_SCALE.match(text, end)) and (match["currency"] or letter[0] in "kMB"):
        scale, end = Fraction(_LETTER_SCALES[letter[0]]), letter.end()
    unit = "%" if match["percent"] else (match["currency"] or "").casefold()
    # "$5 CAD" says which dollar.
    if unit in ("", "$") and (after := UNIT_AFTER.match(text, end)):
        unit, end = after[1].casefold(), after.end()
    if amount is not None:
        amount *= -scale if match["sign"] or match["late_sign"] else scale
    spelled = bool(match["chinese"] or match["english"])
    unit = unit if unit in UNITS else ""
    return Quantity(amount, unit, text[match.start() : end], match.start(), end, spelled)


def _amount(match: re.Match[str], decimal_comma: bool) -> Fraction:
    if match["english"]:
        count, part = numerals.english_number(match["english"]), (match["ordinal"] or "").lower()
        if count >= 20 and part and not part.endswith("s"):  # "Twenty-third" is a rank.
            raise ValueError
        return Fraction(count) / _PARTS.get(part[:3], 1)
    if match["chinese"]:
        above = numerals.chinese_number(match["chinese"])
        below = numerals.chinese_number(match["parts"]) if match["parts"] else 1
        if above is None or below is None:
            raise ValueError
        return Fraction(above) / Fraction(below)
    if match["moment"] or len(match[0]) > MOST_DIGITS:
        raise ValueError
    amount = _decimal(match["digits"], decimal_comma)
    below_line = _decimal(match["below"], decimal_comma) if match["below"] else Fraction(1)
    tens, power = int(match["tens"] or 0), int(match["power"] or 1)
    if max(abs(tens), abs(power) * len(match["digits"]) // 2) > MOST_DIGITS:
        raise ValueError
    amount = amount / below_line**power if match["below"] else amount**power
    return int(match["whole"] or 0) + amount * Fraction(10) ** tens


def _decimal(digits: str, decimal_comma: bool) -> Fraction:
    """The locale decides only what could be read both ways, as 1.234 can."""
    digits = re.sub(r" |'(?=\d{3}(?!\d))", "", digits)  # 5'000 is Swiss, and 5'10 a height.
    for group, point in (".,", ",.") if decimal_comma else (",.", ".,"):
        grouped = rf"[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}"
        if re.fullmatch(rf"-?(?:{grouped}|\d*)(?:[{point}]\d+)?", digits):
            return Fraction(digits.replace(group, "").replace(point, "."))
    raise ValueError


def _joined(first: Quantity, second: Quantity, text: str) -> Quantity | None:
    """One quantity that is written in parts: 1 hour 30 minutes, 3万5千."""
    if not (first.amount and second.amount and _NEXT_PART.fullmatch(text, first.end, second.start)):
        return None
    rest, unit = None, first.unit
    if not first.unit and first.end == second.start and first.written[-1] in "百千万亿만억":
        rest, unit = second.amount, second.unit
    elif first.unit and second.unit and UNITS[second.unit][0].size < UNITS[first.unit][0].size:
        rest = converted(second.amount, second.unit, first.unit)
    if rest is None or not 0 < rest < abs(first.amount):
        return None
    amount = first.amount + (rest if first.amount > 0 else -rest)
    written = text[first.start : second.end]
    return first._replace(amount=amount, unit=unit, written=written, end=second.end)
