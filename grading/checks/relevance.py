"""Judged measures of whether an answer keeps to what was asked."""

from typing import Annotated, Any

from grading import (
    BadAssertion,
    Finding,
    MissingEvidence,
    Subject,
    check,
    param,
)
from grading.jsontext import as_text
from grading.judging.embeddings import cosine, embed
from grading.judging.judge import Judge
from grading.judging.panel import Prompted
from grading.judging.replies import JudgeReply, graded_finding, reason_in
from grading.phrases import counted, quoted

QUESTIONS = 3


class Share(Prompted, frozen=True, kw_only=True):
    threshold: Annotated[float, param("Lowest score that passes", minimum=0, maximum=1)] = 0.5

    def finding(self, score: float, said: str, note: str = "") -> Finding:
        reason = f"{said}: a score of {score:.2f}; the threshold is {self.threshold:g}. {note}"
        return graded_finding(score >= self.threshold, reason.strip(), score)


def query_of(subject: Subject, default: str = "") -> str:
    query = subject.vars.get("query") or default
    if not query:
        raise MissingEvidence("This check needs the question, in a variable named `query`.")
    return as_text(query)


@check(
    "answer-relevance",
    kind="judge",
    must="answer the question, scoring at least {threshold}",
    example={
        "vars": {"query": "How long do refunds take?"},
        "output": "Refunds take five days.",
        "judge": ['{"questions": ["How fast is a refund?"]}', [[1, 0], [0.9, 0.1]]],
    },
)
class AnswerRelevance(Share, frozen=True):
    """The output answers the question that was asked.

    A judge writes three questions that the output would answer. The score is their mean similarity
    to the variable `query`, else to the prompt. Needs a text model and an embedding model.
    """

    def judge(self, judge: Judge) -> Finding:
        subject = judge.subject
        query = query_of(subject, default=subject.prompt)
        if not subject.text.strip():
            return self.finding(0.0, "The output is blank")
        questions = judge.ask(
            "questions",
            _read_questions,
            given={},
            graded={"output": subject},
            variables={"answer": subject},
        )
        asked, *guessed = embed(judge, [query, *questions])
        score = sum(cosine(asked, each) for each in guessed) / len(guessed)
        said = f"The output reads as an answer to {quoted(questions[0])}"
        finding = self.finding(score, said)
        finding.details = {"questions": questions}
        return finding


def _read_questions(reply: JudgeReply) -> list[str]:
    if questions := reply.texts("questions"):
        return questions[:QUESTIONS]
    raise reply.unreadable("wrote no questions")


@check(
    "conversation-relevance",
    kind="judge",
    must="stay relevant through the conversation, scoring at least {threshold}",
    example={
        "vars": {"_conversation": [{"input": "Is it in stock?", "output": "Yes, in blue."}]},
        "output": "Yes, in blue.",
        "judge": ['{"reason": "It answers the question.", "relevant": true}'],
    },
)
class ConversationRelevance(Share, frozen=True):
    """The replies in a conversation keep to what the user said.

    A judge sees each turn with the ones before it. The score is the share of relevant turns. The
    turns are the variable `_conversation`, else the prompt and the output.
    """

    window_size: Annotated[int, param("Turns seen at once", at="config.windowSize", minimum=1)] = 5

    def judge(self, judge: Judge) -> Finding:
        subject = judge.subject
        turns = subject.vars.get("_conversation") or [
            {"input": subject.prompt, "output": subject.text}
        ]
        if not isinstance(turns, list) or not all(
            isinstance(turn, dict) and "input" in turn and "output" in turn for turn in turns
        ):
            raise BadAssertion("`_conversation` must be a list of `input` and `output` maps.")
        strays = []
        for number in range(1, len(turns) + 1):
            window = [
                {"role": role, "content": as_text(turn[key])}
                for turn in turns[max(0, number - self.window_size) : number]
                for role, key in (("user", "input"), ("assistant", "output"))
            ]
            relevant, reason = judge.ask(
                "turn",
                _read_relevance,
                given={},
                graded={"conversation": "\n".join(map(as_text, window))},
                variables={"messages": window},
            )
            if not relevant:
                strays.append(f"Turn {number}: {reason}")
        kept = len(turns) - len(strays)
        said = f"The reply is relevant in {kept} of {counted(len(turns), 'turn')}"
        return self.finding(kept / len(turns), said, strays[0] if strays else "")


def _read_relevance(reply: JudgeReply) -> tuple[bool, str]:
    fields: dict[str, Any] = reply.require("relevant", "verdict")
    relevant = reply.yes_or_no(fields.get("relevant", fields.get("verdict")))
    return relevant, reason_in(fields.get("reason"), "The judge gave no reason.")
