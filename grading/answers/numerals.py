"""Numbers that are spelled out, in Chinese and in English."""

import re
from decimal import Decimal

_DIGITS = "零〇一二两三四五六七八九壹贰叁肆伍陆柒捌玖"
CHINESE_NUMERAL = f"负?[{_DIGITS}十拾][{_DIGITS}十百千万亿拾佰仟]{{0,30}}(?:点[{_DIGITS}]{{1,15}})?"
MEASURE_WORDS = "[个人年月日岁元块天次只本件名位条张米克秒倍度种辆]|分钟|小时|公里|公斤"

_TO_NINETEEN = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: n for n, word in enumerate(_TO_NINETEEN.split())}
_SMALL |= {word: 10 * n for n, word in enumerate(_TENS.split(), start=2)}
_LARGE = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_ANY_SMALL, _ANY_LARGE = "|".join(_SMALL), "|".join(["hundred", *_LARGE])
ENGLISH_NUMERAL = (
    rf"\b(?:{_ANY_SMALL}|(?:half )?a(?= (?:{_ANY_LARGE})))\b"
    rf"(?:[ -](?:(?:{_ANY_LARGE})(?: and(?= (?:{_ANY_SMALL})\b))?|{_ANY_SMALL})\b){{0,20}}"
    rf"(?: point(?: (?:{'|'.join(_TO_NINETEEN.split()[:10])})\b){{1,15}})?"
)


def chinese_number(numeral: str) -> Decimal | None:
    """None where the characters are no number: 三四 means "three or four"."""
    if re.fullmatch(f"[{_DIGITS}]{{2}}", numeral):
        return None
    import cn2an

    try:
        return Decimal(str(cn2an.cn2an(numeral, "normal")))
    except ValueError:
        return None


def english_number(numeral: str) -> Decimal:
    """Raises ValueError where the words are several numbers, as in "nineteen eighty-four"."""
    whole, _, decimals = numeral.lower().partition(" point ")
    if whole.startswith("half "):
        return english_number(whole.removeprefix("half ")) / 2
    total = group = 0
    for word in re.split("[ -]", whole):
        if size := _LARGE.get(word):
            smaller = total % size  # The thousands of "two thousand million".
            total, group = total - smaller + ((smaller + group) or 1) * size, 0
        elif word == "hundred":
            group = (group or 1) * 100
        elif word in _SMALL:
            tens = group % 100
            if tens and (tens < 20 or tens % 10 or _SMALL[word] > 9):
                raise ValueError
            group += _SMALL[word]
    return Decimal(f"{total + group}.{''.join(str(_SMALL[word]) for word in decimals.split())}")
