"""Judged measures of how an answer stands on its retrieved context."""

import re
from typing import Annotated

from grading import (
    BadAssertion,
    Finding,
    GraderError,
    MissingEvidence,
    Subject,
    check,
    param,
    scripts,
)
from grading.checks.relevance import Share, query_of
from grading.judging.judge import Judge
from grading.judging.replies import JudgeReply, finite_number
from grading.phrases import counted, listed

_SENTENCE_END = (
    r"\n|(?<=[。！？])|(?<=[.!?؟])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\b(?:Ms|St)\.)"
    r"(?<!^\d\.)\s++(?![a-z])"
)
_VARS = {"query": "How long do refunds take?", "context": "Refunds take five days."}
_SUPPORTED = '{"verdicts": [{"number": 1, "reason": "Stated.", "supported": true}]}'


class OnContext(Share, frozen=True, kw_only=True):
    context_transform: Annotated[
        str | None,
        param(
            "Where the context is",
            help="JavaScript that finds it in the response. Else the variable `context`.",
            at="contextTransform",
        ),
    ] = None

    def context(self, subject: Subject, default: str = "") -> str | list[str]:
        if self.context_transform:
            output, known = subject.response.get("output"), subject.transform_context()
            found = scripts.transform(self.context_transform, output, known, subject.environment)
        else:
            found = subject.vars.get("context") or default
        passages = found if isinstance(found, list) else [found]
        if not all(isinstance(each, str) for each in passages) or not "".join(passages).strip():
            source = (
                "`contextTransform` must give" if self.context_transform else "Set `context` to"
            )
            raise MissingEvidence(f"There is no context. {source} a text or a list of texts.")
        return found

    def support(self, claims: list[str], verdicts: dict[int, bool], noun: str) -> Finding:
        """A claim without a verdict counts against, unless that alone would fail the check."""
        supported, unanswered = sum(verdicts.values()), len(claims) - len(verdicts)
        if supported / len(claims) < self.threshold <= (supported + unanswered) / len(claims):
            raise GraderError(f"The judge ruled on only {len(verdicts)} of {len(claims)} {noun}s.")
        lacking = [claim for place, claim in enumerate(claims) if not verdicts.get(place)]
        finding = self.finding(
            supported / len(claims),
            f"The context supports {supported} of {counted(len(claims), noun)}",
            f"Not supported: {listed(lacking, limit=3)}." if lacking else "",
        )
        finding.details = {"unsupported": lacking}
        return finding


def _joined(context: str | list[str]) -> str:
    return context if isinstance(context, str) else "\n\n".join(context)


def _numbered(claims: list[str]) -> str:
    return "\n".join(f"{number}. {claim}" for number, claim in enumerate(claims, start=1))


def sentences_of(text: str) -> list[str]:
    return [piece.strip() for piece in re.split(_SENTENCE_END, text, flags=re.M) if piece.strip()]


def _read_support(reply: JudgeReply, count: int) -> dict[int, bool]:
    """Each claim's verdict, by its place."""
    verdicts: dict[int, bool] = {}
    if reply.custom and not reply.objects:
        text = reply.text.lower()
        summary = text.partition("final verdict for each statement in order:")[2]
        words = re.findall(r"\b(yes|no)\b", summary) or re.findall(r"verdict:\W*(yes|no)\b", text)
        verdicts = {place: word == "yes" for place, word in enumerate(words)}
    elif isinstance(entries := reply.require("verdicts")["verdicts"], list):
        for entry in entries:
            number = finite_number(entry.get("number")) if isinstance(entry, dict) else None
            if number is None or int(number) - 1 in verdicts:
                raise reply.unreadable("did not say which statement each verdict is for")
            verdicts[int(number) - 1] = reply.yes_or_no(entry.get("supported"))
    if not verdicts or not all(0 <= place < count for place in verdicts):
        raise reply.unreadable(f"did not rule on the {counted(count, 'statement')}")
    return verdicts


@check(
    "context-faithfulness",
    kind="judge",
    must="keep to its context, scoring at least {threshold}",
    example={
        "vars": _VARS,
        "output": "Five days.",
        "judge": ['{"statements": ["Refunds take five days."]}', _SUPPORTED],
    },
)
class ContextFaithfulness(OnContext, frozen=True):
    """What the output claims is backed by the retrieved context.

    A judge lists the output's statements, then rules on each. The score is the share that the
    context supports. Needs the variables `query` and `context`.
    """

    def judge(self, judge: Judge) -> Finding:
        subject = judge.subject
        query, context = query_of(subject), _joined(self.context(subject))
        statements = judge.ask(
            "statements",
            lambda reply: reply.texts("statements"),
            given={},
            graded={"input": query, "output": subject},
            variables={"question": query, "answer": subject},
            step=0,
        )
        if not statements:
            return self.finding(0.0, "The output makes no statement that a context could support")
        verdicts = judge.ask(
            "support",
            lambda reply: _read_support(reply, len(statements)),
            given={},
            graded={"context": context, "statements": _numbered(statements)},
            variables={"context": context, "statements": statements},
            step=1,
        )
        return self.support(statements, verdicts, "statement")


@check(
    "context-recall",
    kind="judge",
    must="come with a context that supports {value}",
    example={
        "value": "Refunds take five days.",
        "vars": _VARS,
        "output": "Five days.",
        "judge": [_SUPPORTED],
    },
)
class ContextRecall(OnContext, frozen=True):
    """The retrieved context holds what the expected answer says.

    The score is the share of the answer's sentences that the context supports. With no `context`
    variable, the prompt is the context.
    """

    value: Annotated[str, param("Expected answer")]

    def __post_init__(self) -> None:
        if not self.value.strip():
            raise BadAssertion("The expected answer is empty.")

    def judge(self, judge: Judge) -> Finding:
        context = _joined(self.context(judge.subject, default=judge.subject.prompt))
        sentences = sentences_of(self.value)

        def read(reply: JudgeReply) -> tuple[list[str], dict[int, bool]]:
            tagged = re.findall(r"(?im)^(.*?)\[(not )?attributed\]", reply.text)
            if reply.custom and tagged:
                verdicts = {place: not denial for place, (_, denial) in enumerate(tagged)}
                return [sentence.strip() for sentence, _ in tagged], verdicts
            return sentences, _read_support(reply, len(sentences))

        claims, verdicts = judge.ask(
            "support",
            read,
            given={},
            graded={"context": context, "statements": _numbered(sentences)},
            variables={"context": context, "groundTruth": self.value},
        )
        return self.support(claims, verdicts, "expected sentence")


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


@check(
    "context-relevance",
    kind="judge",
    must="come with a relevant context, scoring at least {threshold}",
    example={
        "vars": _VARS,
        "output": "Five days.",
        "judge": ['{"sentences": ["Refunds take five days."]}'],
    },
)
class ContextRelevance(OnContext, frozen=True):
    """Enough of the retrieved context is needed to answer the question.

    A judge quotes the sentences that are needed. The score is their number divided by the context's
    sentences, or by its items if it is a list. Needs the variables `query` and `context`.
    """

    def judge(self, judge: Judge) -> Finding:
        query, context = query_of(judge.subject), self.context(judge.subject)
        text = _joined(context)
        noun, units = (
            ("sentence", sentences_of(context))
            if isinstance(context, str)
            else ("passage", [passage for passage in context if passage.strip()])
        )
        known = _words(text)

        def read(reply: JudgeReply) -> int:
            pieces = (re.sub(r"^\d+[.)]\s", "", piece) for piece in reply.texts("sentences"))
            quotes = {_words(each) for piece in pieces for each in sentences_of(piece)}
            quotes -= {"", "insufficient information"}
            real = sum(quote in known for quote in quotes)
            if quotes and not real:
                raise reply.unreadable("quoted only text that is not in the context")
            return real

        needed = judge.ask(
            "relevant-sentences",
            read,
            given={},
            graded={"input": query, "context": text},
            variables={"query": query, "context": text},
        )
        said = f"The question needs {counted(needed, 'sentence')} of {counted(len(units), noun)}"
        return self.finding(min(1.0, needed / len(units)), said)
