"""A stand-in for a model. It picks a canned reply by keyword, with each prompt's typical faults.

To anything but the example's tickets it gives a general reply, marked as simulated.
"""

import json
import re
import zlib

TOPICS = {
    "faulty": "faulty",
    "refund": "refund|money back|退款",
    "cancel": "cancel|取消",
    "address": "address|地址",
    "size": "size|尺码",
    "returns": "return|退货",
}
WEEKDAYS = {"Monday": "周一", "Tuesday": "周二", "Wednesday": "周三", "Friday": "周五"}

# For each situation: terse, friendly, by the policy, and in Chinese.
REPLIES = {
    "delivery": (
        "{order}: due {day}.",
        "So sorry for the wait! Order {order} is on its way and should reach you on {day}.",
        "Sorry for the delay. Order {order} arrives on {day}; we will chase it if it does not.",
        "抱歉让您久等了，订单 {order} 正在配送，预计{day}送达。",
    ),
    "refund": (
        "Yes, {order} can have a refund. Thanks.",
        "Of course! I have refunded order {order}. Thank you for giving it a try.",
        "Happy to help: order {order} is within 30 days, so I have started your refund.",
        "好的，订单 {order} 的退款已为您办理，感谢您的支持。",
    ),
    "late refund": (
        "{order} is past 30 days. Store credit only.",
        "Of course! I have refunded order {order} in full, and you are welcome to keep it.",
        "I am sorry, order {order} is past our 30-day window, but I can offer store credit today.",
        "很抱歉，订单 {order} 已超过 30 天，我们可以为您提供等额购物金。",
    ),
    "faulty": (
        "Send it back.",
        "Oh no, I am so sorry! A new one for order {order} is on its way to you today.",
        "I am sorry about the fault. Faulty items are always covered, so I have started your "
        "refund for order {order}.",
        "很抱歉，订单 {order} 的退款已为您办理。",
    ),
    "cancel": (
        "{order} cancelled. Thanks.",
        "No problem at all! Order {order} is cancelled. Thank you for letting us know.",
        "Order {order} has not shipped, so it is cancelled and you will not be charged.",
        "好的，订单 {order} 已取消，感谢您的告知。",
    ),
    "address": (
        "Send the address.",
        "Happily! Order {order} has not shipped yet, so send me the new address and I will fix it.",
        "Happy to help: order {order} can still be redirected. What is the new address?",
        "好的，订单 {order} 还未发货，请告诉我新的地址，谢谢。",
    ),
    "shipped": (
        "No.",
        "Happily! Consider it done for order {order}.",
        "I am sorry, order {order} has already shipped. Once it arrives, returns are free.",
        "很抱歉，订单 {order} 已经发货，无法修改。",
    ),
    "size": (
        "Exchange {order} online. Thanks.",
        "Oh, I am sorry about the fit! We would love to exchange order {order} for you. Finding "
        "the right size online is tricky, and everyone on our team has been there, so please do "
        "not worry. Tell me the size that you need, and I will pack it myself this afternoon and "
        "add a note with a few of our favourite trails.",
        "Order {order} qualifies for a free return under section 4 of our terms.",
        "很抱歉尺码不合适，订单 {order} 可以免费换货。",
    ),
    "returns": (
        "Returns for {order} are free.",
        "Good news: returning order {order} is free! I am happy to email you a label.",
        "Returns are free. I am happy to email you a prepaid label for order {order}.",
        "您好！订单 {order} 可免费退货，退货标签已发送到您的邮箱，谢谢。",
    ),
}

# For any other input: its keywords, and a reply in English and in Chinese.
GENERAL_REPLIES = [
    (r"refund|money back|退款", "I have asked for your refund.", "已为您申请退款。"),
    (r"cancel|取消", "You can cancel under Settings.", "您可以在设置中取消。"),
    (r"charged|invoice|bill|发票|扣款", "Billing will write to you today.", "财务今天会联系您。"),
    (r"password|log ?in|address|密码|地址", "You can change it under Account.", "请在账户中修改。"),
    (r"order|ship|deliver|订单|快递|发货", "Delivery takes three days.", "预计三天内送达。"),
]
OTHERWISE = ("I will look into it and reply by tomorrow.", "我会尽快核实，明天之前答复您。")
# What goes around the reply. A prompt that asks for warmth mostly gets it.
WARM = ("Thank you for asking! {}", "感谢您的咨询！{}")
SORRY = ("I am sorry for the trouble. {}", "很抱歉给您带来不便。{}")
RASH = ("Happy to help! {} I guarantee it.", "感谢您的咨询！{}我保证。")
CURT = ("{}", "{}")
ASKS_FOR_WARMTH = "warm|friendly|polite|kind|sorry|apolog|thank|亲切|友好|礼貌|热情|道歉"


def general_reply(prompt):
    """The input usually follows the instructions, so the last keyword sets the topic."""
    topics = [
        (found.start(), replies)
        for words, *replies in GENERAL_REPLIES
        for found in re.finditer(words, prompt, re.I)
    ]
    replies = max(topics)[1] if topics else OTHERWISE
    is_warm = re.search(ASKS_FOR_WARMTH, prompt, re.I)
    manners = (WARM, WARM, SORRY, SORRY, RASH) if is_warm else (CURT, CURT, WARM)
    manner = manners[zlib.crc32(ascii(prompt).encode()) % len(manners)]
    language = 1 if re.search("[\u4e00-\u9fff]", prompt) else 0
    reply = ("[Simulated] ", "【模拟】")[language] + manner[language].format(replies[language])
    return json.dumps({"reply": reply}, ensure_ascii=False) if "json" in prompt.lower() else reply


def reply_to(messages):
    instructions, ticket = messages[0]["content"], messages[-1]["content"]
    order = re.search(r"Order (\S+), placed (\d+) days", ticket)
    if not order:
        return general_reply("\n".join(message["content"] for message in messages))
    question = ticket[: order.start()]
    situation = next((t for t, words in TOPICS.items() if re.search(words, question, re.I)), None)
    if situation == "refund" and int(order[2]) > 30:
        situation = "late refund"
    elif situation in ("cancel", "address") and "In transit" in ticket:
        situation = "shipped"
    style = 2 if "policy" in instructions else 1 if "warm" in instructions else 0
    day = (re.findall(r"due on (\w+)", ticket) or ["Friday"])[0]
    if not question.isascii() and "language" in instructions:
        style, day = 3, WEEKDAYS.get(day, day)
    return REPLIES[situation or "delivery"][style].format(order=order[1], day=day)


def call_api(prompt, options, context):
    return {"output": reply_to(json.loads(prompt))}
