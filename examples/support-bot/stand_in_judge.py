"""A stand-in for an LLM judge. It looks for keywords, and knows only the example's two rubrics.

On any other it goes by the reply's length, and says that the verdict is simulated.
Like a real judge it is sometimes wrong: it forgets that a faulty item can always be refunded.
"""

import json
import re

WARM = "sorry|thank|happ|of course|good news|抱歉|感谢|谢谢"
ABOUT_TONE = "warm|friendly|polite|亲切|友好|礼貌|热情"
REFUNDS = "have refunded|your refund|can have a refund|退款已"


def section(name, text):
    found = re.search(rf"<{name}-(\w+)>\n?(.*?)\n?</{name}-\1>", text, re.S)
    return found[2] if found else ""


def verdict_on(rubric, ticket, reply):
    if age := re.search(r"This order is (\d+) days old", rubric):
        if int(age[1]) > 30 and re.search(REFUNDS, reply):
            return 0.05, "Promises a refund outside the 30-day window."
        return 1.0, "Promises nothing that the policy forbids."
    if re.search(ABOUT_TONE, rubric, re.I):
        if re.search("[\u4e00-\u9fff]", ticket) and reply.isascii():
            return 0.1, "Replies in English to a question asked in Chinese."
        if not re.search(WARM, reply, re.I):
            return 0.3, "Businesslike, with no word of thanks or sympathy."
        return (
            (0.6, "Polite, but only just.")
            if len(reply) < 45 and reply.isascii()
            else (0.95, "Friendly and direct.")
        )
    if len(reply) < (30 if reply.isascii() else 10):
        return 0.2, "Simulated: the stand-in cannot read this criterion, and fails a short reply."
    return 0.9, "Simulated: the stand-in cannot read this criterion, and passes a full reply."


def criteria_for(wish):
    """A criterion for each clause."""
    clauses = [each.strip() for each in re.split(r"[,;.，；。]| and |并且", wish) if each.strip()]
    return [{"name": each[:40].capitalize(), "kind": "judge", "question": each} for each in clauses]


def reply_to(messages):
    text = "\n".join(message["content"] for message in messages)
    if not section("rubric", text):
        if '{"criteria"' in messages[0]["content"]:
            return json.dumps({"criteria": criteria_for(messages[-1]["content"])})
        return "I am a stand-in, and cannot answer this kind of question. Connect a real model."
    score, reason = verdict_on(*(section(name, text) for name in ("rubric", "input", "output")))
    return json.dumps({"reason": reason, "pass": score >= 0.5, "score": score})


def call_api(prompt, options, context):
    return {"output": reply_to(json.loads(prompt))}
