"""Checks that compare an answer's words, whatever their form."""

import re
from functools import cached_property
from typing import Annotated, Any

from grading import BadAssertion, Check, Finding, Subject, answers, check, param
from grading.jsontext import as_text
from grading.phrases import listed, quoted

Scalar = str | int | float | bool
OneOrMore = Scalar | list[Scalar]
EXPECTED = param("Expected answer", help="A list means any of them.", keeps_type=True)


def texts_of(value: OneOrMore) -> list[str]:
    """An empty one would match everything, or only an empty output, so it is refused."""
    texts = [as_text(each) for each in (value if isinstance(value, list) else [value])]
    if not texts or not all(answers.normal.fold(text) for text in texts):
        raise BadAssertion("The expected value is empty, or has an empty item.")
    return texts


class TextCheck(Check, frozen=True):
    value: Annotated[OneOrMore, EXPECTED]

    def __post_init__(self) -> None:
        texts_of(self.value)

    @classmethod
    def worded(cls, value: Any) -> str:
        return listed(value, "or") if isinstance(value, list) else quoted(value)

    @cached_property
    def texts(self) -> list[str]:
        return texts_of(self.value)

    @cached_property
    def normal(self) -> dict[str, str]:
        """Each expected text, by its normal form."""
        return {answers.normal.normalize(text): text for text in self.texts}


@check(
    "normalized-equals",
    must="be {value}, apart from its form",
    example={"value": "Oslo", "output": "**Answer:** OSLO."},
)
class NormalizedEquals(TextCheck, frozen=True):
    """The output is the expected answer, apart from how it is written.

    Case, width, spacing, quotes, Markdown emphasis, a leading "Answer:", end punctuation,
    invisible characters and traditional or simplified Chinese make no difference. Signs, decimal
    points and accents do.
    """

    def run(self, subject: Subject) -> Finding:
        found = answers.normal.normalize(subject.text)
        if found in self.normal:
            return Finding(
                True, f"Apart from its form, the output is {quoted(self.normal[found])}."
            )
        return Finding(False, f"The output reads {quoted(found)}, not {listed(self.texts, 'or')}.")


@check(
    "fuzzy",
    must="be spelled nearly as {value}",
    example={"value": "Tchaikovsky", "output": "Tchaikovski"},
)
class Fuzzy(TextCheck, frozen=True):
    """The output is the expected answer, give or take a few letters.

    The score is 1 minus the edits needed over the longer text's length, once both are normalised.
    """

    threshold: Annotated[float, param("Least similarity", minimum=0, maximum=1)] = 0.85

    def run(self, subject: Subject) -> Finding:
        found = answers.normal.normalize(subject.text)
        score, nearest = max((answers.ladder.similarity(found, each), each) for each in self.normal)
        reason = (
            f"The output {quoted(found)} has a similarity of {score:.2f} to "
            f"{quoted(self.normal[nearest])}; the threshold is {self.threshold:g}."
        )
        return Finding(round(score, 9) >= self.threshold, reason, score)


@check(
    "match-ladder",
    must="match {value}",
    example={"value": "Canberra", "output": "The capital is Canberra."},
)
class MatchLadder(TextCheck, frozen=True):
    """The output matches the expected answer, and scores more the closer it is.

    Exact scores 1, equal once normalised 0.95, contained as whole words 0.85, and within two edits
    0.7. A number is never a near match. A list is a set of keywords: an output that has them all
    scores 0.6, and one that is just one of them scores as exact or normalised.
    """

    value: Annotated[OneOrMore, param("Expected answer, or keywords", keeps_type=True)]
    threshold: Annotated[
        float | None,
        param("Least score", help="0.85 for a text, 0.6 for keywords.", minimum=0, maximum=1),
    ] = None
    any_of: Annotated[
        bool, param("The list holds accepted answers", help="The best match of them counts.")
    ] = False

    @classmethod
    def worded(cls, value: Any) -> str:
        return quoted(value)  # A list may mean all of its items, or any.

    def run(self, subject: Subject) -> Finding:
        ladder = answers.ladder
        as_keywords = isinstance(self.value, list) and not self.any_of
        rung, matched = ladder.climb(subject.text, self.texts, as_keywords)
        usual = ladder.KEYWORDS if as_keywords else ladder.CONTAINED
        least = usual.score if self.threshold is None else self.threshold
        verb = "lacks" if as_keywords and rung is ladder.NO_MATCH else rung.verb
        reason = (
            f"The output {verb} {listed(matched, 'and' if as_keywords else 'or')}, "
            f"which scores {rung.score:g}; the threshold is {least:g}."
        )
        return Finding(rung.score >= least, reason, rung.score, decided_by=rung.name)


@check(
    "says",
    must="say {value}",
    example={"value": "full refund", "output": "You will get a **FULL** refund."},
)
class Says(TextCheck, frozen=True):
    """The output has this word or phrase in it, in any letter case.

    Width, spacing, Markdown emphasis and invisible characters make no difference, and only whole
    words count. With a list, one is enough; `not-says` then means none of them.
    """

    value: Annotated[
        OneOrMore, param("Word or phrase", help="A list means any of them.", keeps_type=True)
    ]

    @cached_property
    def folded(self) -> dict[str, str]:
        return {answers.normal.fold(text): text for text in self.texts}

    def said(self, subject: Subject) -> list[str]:
        text = answers.normal.fold(subject.text)
        return [each for key, each in self.folded.items() if answers.mentions.mentions(text, key)]

    def run(self, subject: Subject) -> Finding:
        if said := self.said(subject):
            return Finding(True, f"The output says {listed(said)}.")
        return Finding(False, f"The output does not say {listed(self.texts, 'or')}.")


@check(
    "keywords",
    must="use the keywords {value}",
    example={"value": ["refund", "7 days"], "output": "Your refund arrives within 7 days."},
)
class Keywords(Says, frozen=True):
    """The output has most of these keywords in it.

    The score is the share found. Words match as in `says`. `not-keywords` means none of them.
    """

    value: Annotated[
        OneOrMore, param("Keywords", help="A list, or text split by commas.", keeps_type=True)
    ]
    threshold: Annotated[float, param("Least share found", minimum=0, maximum=1)] = 0.7

    @classmethod
    def worded(cls, value: Any) -> str:
        return listed(value) if isinstance(value, list) else quoted(value)

    @cached_property
    def texts(self) -> list[str]:
        if not isinstance(self.value, str):
            return texts_of(self.value)
        words = re.split(r"[，、\n]|(?<!\d),|,(?!\d{3}\b)", self.value)
        return texts_of([word.strip() for word in words if word.strip()])

    def run(self, subject: Subject) -> Finding:
        said = self.said(subject)
        share = len(said) / len(self.folded)
        reason = f"The output has {len(said)} of the {len(self.folded)} keywords"
        if missing := [each for each in self.folded.values() if each not in said]:
            reason += f"; it lacks {listed(missing)}"
        return Finding(share >= self.threshold, f"{reason}.", share)

    def run_negated(self, subject: Subject) -> Finding:
        if said := self.said(subject):
            reason = f"The output has {listed(said)}, and must have none of the keywords."
            return Finding(False, reason, 1 - len(said) / len(self.folded))
        return Finding(True, "The output has none of the keywords.")


@check(
    "intent",
    must="express {value}",
    example={"value": "apology", "output": "Lo sentimos mucho."},
)
class Intent(Check, frozen=True):
    """The output expresses this intent, in any language of the synonym table.

    `refund`, `polite` and `apology` are built in, in Chinese, English, Japanese, Spanish and
    Arabic. It looks for words, and passes over one that is directly denied ("no refund"); it does
    not understand the sentence.
    """

    value: Annotated[
        str | list[str], param("Intent", help="A list means any of them.", keeps_type=True)
    ]
    synonyms: Annotated[
        dict[str, list[str] | dict[str, list[str]]],
        param(
            "More synonyms",
            help="Words by intent, new or built in. `*` lets a word go on at that end, and `!` "
            "starts a phrase to pass over.",
        ),
    ] = {}

    def __post_init__(self) -> None:
        _ = self.terms

    @cached_property
    def terms(self) -> dict[str, list[str]]:
        return {
            name: answers.intents.terms_of(name, self.synonyms) for name in texts_of([*self.names])
        }

    @property
    def names(self) -> list[str]:
        return self.value if isinstance(self.value, list) else [self.value]

    def run(self, subject: Subject) -> Finding:
        text = answers.normal.fold(subject.text)
        for name, terms in self.terms.items():
            if term := answers.intents.first_said(text, terms):
                return Finding(True, f"The output says {quoted(term)}, which expresses “{name}”.")
        return Finding(False, f"The output has no word for {listed(self.names, 'or')}.")
