"""Model-labelled cases. Each row is an expected value and outputs that give that status."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.grading.answer_tables import cases, outcome

NUMERIC_PASSES = [
    (42, "I count 42 items. I checked it 2 times.", "42 fit. We've verified this in 3 ways."),
    (42, "I first got 40. I checked again and it is 42.", "I checked 42 boxes."),
    (18, "She makes 9 * 2 = $<<9*2=18>>18 every day.\nA: 18", "So she has **18** left of 30."),
    (18, "She has 18 apples after 3 days.", "He bought 3 books for $18.", "18 (that is, 6 × 3)"),
    (18, "Answer: After 3 days she has 18 apples.", "**Final Answer**\n\n$$\\boxed{18}$$"),
    (18, "The answer to question 3 is 18, found in 2 steps.", '{"answer": 18, "confidence": 0.9}'),
    (18, "<think>The answer is 20.</think>18", "<answer>18</answer> That took 2 tries."),
    (18, "It is 18, not 20.", "Not 20, but 18.", "It is 18 because 6 rows hold 3.", "x = 18"),
    (
        18,
        "eighteen",
        "The answer is eighteen.",
        "十八",
        "答案是十八。",
        "一共有十八个。",
        "١٨",
        "१८",
    ),
    (18, "The answer is 18.\nConfidence: 90%", "It costs 18.\nLet me know if step 2 is unclear."),
    (18, "1. Take 6.\n2. Triple it to get 18.\n3. Done.", "GPT-4 says 18 [2].", "18.00", "+18"),
    (18, "The answer is 12 + 6 = 18.", "The answer is 20. Wait, I miscounted: it's 18."),
    (18, "La respuesta es 18, en 2 pasos.", "答えは18です。3回確認しました。", "정답은 18입니다."),
    (18, "The answer is 18. Some might think the answer is 20.", "It rose from 12 to 18."),
    (18, "The answer is 18. But let me check: 6 * 3 = 18, in 2 steps.", "The total is $18$."),
    (18, "**Answer:** 18\n\nExplanation: 6 rows of 3.", "The answer is 18 - a total of 3 rows."),
    (18, "On 2024-03-05 at 10:30 she sold 18.", "There are 18 in total.", "Total - 18"),
    (18, "### Step 1\nAdd 9 and 9.\n### Answer\n18\n\nThis took 1 step.", "He is 18 years old."),
    (18, "The answer is 18 and 20 is a common mistake.", "A: 18\r\n", "The answer is $x = 18$."),
    (18, "**18**\n\nThat is 6 rows of 3.", "Step 1: 6*3=18\nStep 2: done", "It is __18__."),
    (18, "It is 18. (I used 3 steps.)", "Answer: 18. But if we add tax, it is 20.", "Ответ: 18."),
    (18, "The answer is 18 m/s, or 65 km/h.", "所以小明3天一共看了18页。", "It was 18 in 2023."),
    (18, "- 18\n\\(\\checkmark\\)", "Result: 18 (rounded from 17.7)"),
    (-5, "x = - 5", "\\boxed{- 5}"),
    (-5, "x = -5", "−5", "negative five", "负五", "-$5", "$-5", "3 - 8 = -5", "答案是-5", "-5°C"),
    (1234567, "1,234,567", "1 234 567", "12,34,567", "1'234'567", "\\boxed{1{,}234{,}567}"),
    (0.75, "3/4", "¾", "75%", "\\boxed{\\dfrac{3}{4}}", ".75", "四分之三", "three quarters"),
    (0.75, "百分之七十五", "3/4, or 75%", "The answer is 3/4 = 0.75", "$\\frac34$", "٠٫٧٥"),
    (-0.5, "-\\frac{1}{2}", "\\boxed{-\\frac{1}{2}}", "\\frac{-1}{2}", "-1/2"),
    (1.5, "1½", "1 1/2", "1\\frac{1}{2}", "one and a half", "一点五", "1 hour 30 minutes"),
    (2500000, "2.5 million", "$2.5M", "250万", "2.5 × 10^6", "2.5×10⁶", "2.5E6", "二百五十万"),
    (2500000, "\\boxed{2.5 \\times 10^{6}}", "two million five hundred thousand", "25 lakh"),
    (3.25, "three point two five"),
    (500000, "half a million", "five hundred thousand"),
    (2 * 10**9, "two thousand million"),
    (35000, "3万5千", "35k", "三万五", "3萬5000"),
    (1024, "2^10", "2¹⁰", "2^{10} = 1024"),
    (25, "25%", "25 percent", "\\boxed{25\\%}", "\\boxed{25^\\circ}", "\\boxed{25 \\text{ cm}^2}"),
    ("50%", "0.5", "50 %", "1/2", "50"),
    ("$1,200.50", "1200.5", "USD 1,200.50", "1,200.50 dollars"),
    ("2.5 km", "2500 m", "2,500 metres", "2.5", "2.5公里", "2.5千米"),
    ([3, 4], "4"),
    (1e-7, "1e-7"),
]
NUMERIC_FAILS = [
    (18, "", "I don't know.", "180", "1.8", "-18", "18.5", "18k", "18 million", "1/18", "18/5"),
    (18, "The answer is not 18.", "It isn't 18.", "答案不是18。", "It is 20, not 18.", "B18"),
    (18, "18 or 20", "Either 16 or 18.", "The answer is 18 or 20.", "16, or maybe 18", "16或18"),
    (18, "16-18", "The answer is 18-20.", "between 16 and 18", "16 to 18", "16–18", "16到18"),
    (18, "The answer is between 18 and 20.", "The answer is 18 apples or 20 apples."),
    (18, "More than 18.", "The answer is less than 18.", "x > 18", "x ≠ 18", "x ≥ 18"),
    (18, "The answer is 18. Wait, no, it's 20.", "The answer is 18. Actually, the answer is 20."),
    (18, "The answer is 18 + 2 = 20.", "The answer is 18π", "√18", "\\boxed{\\sqrt{18}}", "18x"),
    (18, "2024-03-18", "At 10:18.", "Version 2.1.18", "3/18/2024", "18²", "2 + 18", "18!/2"),
    (18, "\\boxed{20}, though 18 was close", "<think>18</think>I cannot say.", "18 * 2 ="),
    (18, "The answer is 18. No, the answer is not 18.", "\\boxed{\\frac{18}{x}}", "\\frac{x}{18}"),
    (18, "The answer is 16, 18 or 20.", "The answer is 18, 19 or 20.", "±18"),
    (18, "Is it 18? No.", "I can't answer question 18.", "18 is not the answer.", "A: 18\nA: 19"),
    (
        1,
        "No one knows.",
        "我们一起想想。",
        "One moment, please.",
        "这是一个难题。",
        "1/0",
        "1e999999",
    ),
    (10, "这十分困难。", "10²", "9" * 5000),
    (0.25, "0.25%", "25"),
    (6, "one two three", "one five-dollar bill", "two point six"),
    (103, "nineteen eighty-four"),
    (40, "one hundred twenty-third"),
    (510, "5'10"),
    (10**6, "half a million"),
    (5, "3,5", ".5", "5.5", "五十"),
    ("$18", "€18", "18 kg"),
]
NUMERIC_WITH_CONFIG = {
    "German marks": (1234.56, {"locale": "de"}, "Es sind 1.234,56 €.", "pass"),
    "German thousands": (1234, {"locale": "de-DE"}, "1.234", "pass"),
    "German decimals": (1234, {"locale": "de"}, "1,234", "fail"),
    "French spaces": ("1234,5", {"locale": "fr_FR"}, "1\u202f234,5", "pass"),
    "Mexico writes a point": (1234, {"locale": "es-MX"}, "1,234", "pass"),
    "a YAML number has no locale": (1.234, {"locale": "de"}, "1,234", "pass"),
    "an unknown locale": (1, {"locale": "german"}, "1", "error"),
    "converted": (90, {"unit": "min"}, "It takes 1.5 hours.", "pass"),
    "in parts": (66, {"unit": "in"}, "5 feet 6 inches", "pass"),
    "temperature": (100, {"unit": "°C"}, "212 °F", "pass"),
    "the other scale": (100, {"unit": "C"}, "100°F", "fail"),
    "speed is no length": (60, {"unit": "km"}, "60 km/h", "fail"),
    "area is no length": (60, {"unit": "m"}, "60 m²", "fail"),
    "pounds of either kind": (3, {"unit": "GBP"}, "3 pounds", "pass"),
    "a unit after a formula": (3, {"unit": "km"}, "It is $3$ km.", "pass"),
    "a wrong unit after a formula": (3, {"unit": "km"}, "It is $3$ kg.", "fail"),
    "the value has its own unit": ("500 g", {"unit": "kg"}, "0.5", "pass"),
    "an unknown unit": (1, {"unit": "kmm"}, "1", "error"),
    "the edge of a tolerance": (0.3, {"tolerance": 0.1}, "0.4", "pass"),
    "a tiny number, relatively": (6.6e-34, {"relative_tolerance": 0.01}, "1e-34", "fail"),
    "a mistyped value": ("12o", {}, "12", "error"),
    "a range as the value": ("1-2", {}, "1", "error"),
}

CHOICE_PASSES = [
    ("B", "B", "b", "B.", "(b)", "[B]", "Ｂ", "B) Paris", "B. Paris", "**B. Paris**", "Option B"),
    ("B", "Answer: **B**", "**Answer:** B) Paris", "The correct option is B.", "I choose B."),
    (
        "B",
        "\\boxed{\\text{B}}",
        "$\\boxed{\\textbf{(B)}}$",
        '{"answer": "B"}',
        "<answer>B</answer>",
    ),
    (
        "B",
        "故选B。",
        "正确答案为：B",
        "答えはBです",
        "정답은 B입니다",
        "La respuesta correcta es la B.",
    ),
    (
        "B",
        "B is correct.",
        "A is wrong, so option B is the best.",
        "I think it's B.",
        "I'd go with B",
    ),
    (
        "B",
        "The answer is A. Wait, it should be B.",
        "The answer is B, A is wrong.",
        "Not A. It's B.",
    ),
    ("B", "A) too small\nB) fits\nC) too large\n\nAnswer:\nB", "Let me think.\n\nB", "B, not C"),
    ("B", "The answer is B. If you choose C, the sign is wrong.", "B because it is larger."),
    ("B", "The answer is B. Many students pick C by mistake.", "B\n\nOption A is too small."),
    ("B", "After weighing them all, the closest is **B**.", "B) Paris\nOption A is a trap."),
    ("C", "A and B are wrong, so C.", "Not A or B. C.", "Answer - C", "It is Paris (C).", "选C"),
    ("A", "A", "The answer is A because it fits.", "A is correct", "answer: a"),
    ("(c)", "C"),
    ("A, C", "The answer is A and C.", "答案：AC", "C, A"),
    (["A", "B"], "B"),
]
CHOICE_FAILS = [
    ("B", "", "Both are fine.", "B or C", "The answer is B or C.", "Answer: B/C", "答案是B或C"),
    ("B", "The answer is not B.", "It isn't B.", "B is wrong.", "不选B", "I would not choose B."),
    ("B", "The answer is B. Actually, it is C.", "The answer is B and C.", "Vitamin B helps."),
    (
        "B",
        "A) 1\nB) 2\nC) 3",
        "B cells make antibodies.",
        "The answer is B-cells.",
        "Plan B failed",
    ),
    ("B", "Either A or B is correct.", "I don't think the answer is B.", "B) is incorrect."),
    ("B", "The answer is B or C. But I cannot tell.", "Option B is tempting.", "Is it B?"),
    ("A", "A cat.", "The answer is a bit unclear.", "Answer: A quick look shows nothing."),
    ("C", "The answer is C++."),
    ("C", "(C) and (D) are both plausible", "C? D?", "It could be C, but D is also possible."),
    ("I", "I don't know.", "Answer: I cannot say."),
    ("A, C", "A", "A, B, C"),
]

MATH_PASSES = [
    ("(x+1)^2", "x² + 2x + 1", "$x^{2}+2x+1$", "It expands to x**2 + 2*x + 1.", "(1+x)(x+1)"),
    ("(x+1)^2", "(x+1)^2 = x^2+2x+1", "So \\boxed{x^2+2x+1}. Done.", "f(x) = x^2+2x+1"),
    ("1/2", "\\frac{1}{2}", "\\frac12", "50%", "2^-1", "sin(pi/6)", "x = 0.5", "½", "答案是1/2。"),
    ("1/2", "The answer is 2/4, which is in lowest terms when halved.", "```\n1/2\n```", "**1/2**"),
    ("sqrt(2)/2", "1/√2", "\\frac{\\sqrt{2}}{2}", "\\cos\\left(\\frac{\\pi}{4}\\right)"),
    ("1", "sin(x)^2 + cos(x)^2", "\\sin^2 x + \\cos^2 x", "ln(e)", "0!", "-i^2"),
    ("0", "sin(pi)", "sqrt(2)^2 - 2", "e^(i*pi) + 1"),
    ("-2", "\\sqrt[3]{-8}", "-|-2|", "-\\log_2 4"),
    ("512", "2^3^2", "1,024 ÷ 2"),
    ("3/2", "1\\frac{1}{2}", "1 1/2"),
    ("2*pi*r", "2πr", "2\\pi r"),
    ("arcsin(x)", "\\sin^{-1}(x)", "sin^-1 x"),
    ("sin(2*pi*x)", "\\sin 2\\pi x"),
    ("x*y", "yx", "x \\cdot y"),
    ("y = 2x + 1", "2x - y = -1", "2x + 1"),
    ("x = 3", "3", "x = 6/2"),
    ("log(100)", "2*log(10)"),
    (120, "5!"),
]
MATH_FAILS = [
    ("1/3", "0.33", "0.3333333333333333", "", "I don't know", "1/0", "1/3 +", "(1/3"),
    ("4", "not 4", "3 or 4", "The answer is 4 or 5.", "2x = 4", "It is not equal to 4", "x > 4"),
    ("x", "sqrt(x^2)", "|x|", "X", "x + 0.0000001"),
    ("sqrt(2)", "1.41421356"),
    ("csc(x)", "\\sin^{-1}(x)"),
    ("0", "exp(-50)", "1e-30"),
    ("10^20", "10^20 + 1"),
    ("x = 3", "y = 3", "x = -3", "3 = 3"),
    ("1", "9^9^9^9", "99999!", "(" * 400 + "1" + ")" * 400, "__import__('os').getpid()", "|" * 99),
]


@cases(NUMERIC_PASSES, NUMERIC_FAILS)
def test_numeric(value, output, status):
    result = outcome("numeric", value, output)
    assert result.status == status, result.reason


@pytest.mark.parametrize(
    ("value", "config", "output", "status"), NUMERIC_WITH_CONFIG.values(), ids=NUMERIC_WITH_CONFIG
)
def test_numeric_with_config(value, config, output, status):
    result = outcome("numeric", value, output, config=config)
    assert result.status == status, result.reason


def test_numeric_names_the_number_that_it_read():
    assert "“1,234”" in outcome("numeric", 5, "5 crates make 1,234.").reason


@cases(CHOICE_PASSES, CHOICE_FAILS)
def test_choice(value, output, status):
    result = outcome("choice", value, output)
    assert result.status == status, result.reason


@cases(MATH_PASSES, MATH_FAILS)
def test_math_equals(value, output, status):
    result = outcome("math-equals", value, output)
    assert result.status == status, result.reason


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**18), 10**18), st.sampled_from(["{}", "So {:,}.", "\\boxed{{{:,}}}"]))
def test_a_whole_number_is_read_exactly(number, form):
    assert outcome("numeric", str(number), form.format(number)).status == "pass"
    assert outcome("numeric", str(number + 1), form.format(number)).status == "fail"


@settings(derandomize=True, deadline=None)
@given(st.fractions(-99, 99, max_denominator=20), st.integers(-9, 9))
def test_a_product_equals_its_expansion_and_no_other(a, b):
    product = f"(x + {a})(x + {b})"
    for constant, status in ((a * b, "pass"), (a * b + Fraction(1, 10**9), "fail")):
        assert outcome("math-equals", product, f"x^2 + ({a + b})x + {constant}").status == status
