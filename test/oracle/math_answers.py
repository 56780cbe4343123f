"""Writes golden/math/<name>.jsonl: 500 generated pairs of an answer and a reply, half of which math-verify calls equal.

A kind gives several spellings of one answer, the first as a data set has it, and some near misses. A set's name is its seed.
"""

import json
import math
import random
import sys
from pathlib import Path

from math_verify import parse, verify

GOLDEN = Path(__file__).parent / "golden" / "math"
rng = random.Random()
pick, between = rng.choice, rng.randint


def fill(same, other, **values):
    """`<<a>>` is the value of `a`, and ` | ` parts spellings."""

    def spellings(text):
        for key, value in values.items():
            text = text.replace(f"<<{key}>>", str(value))
        return text.split(" | ")

    return spellings(same), spellings(other)


def coprime():
    while True:
        a, b = between(1, 19), between(2, 25)
        if math.gcd(a, b) == 1:
            return a, b


def integer():
    n = between(2, 999)
    return pick(
        [
            fill(
                r"<<n>> | <<n>>.0 | <<n>>.00 | x = <<n>> | \frac{<<d>>}{2} | \textbf{<<n>>} | <<n>>",
                r"<<m>> | -<<n>> | <<n>>0 | <<n>>.5 | <<n>>, <<m>>",
                n=n,
                m=n + 1,
                d=2 * n,
            ),
            fill(r"<<p>> | <<n>>", r"<<m>> | <<n>>00", n=n, m=n - 1, p=f"{n:03}"),
            fill(r"-<<n>> | -<<n>>.0 | - <<n>> | n=-<<n>>", r"<<n>> | -<<m>> | \pm <<n>>", n=n, m=n + 2),
        ]
    )


def large():
    a, b, k = between(1, 999), between(100, 999), between(11, 70)
    return pick(
        [
            fill(
                r"<<a>><<b>> | <<a>>,<<b>> | <<a>>,\!<<b>> | <<a>>{,}<<b>> | \$<<a>>,<<b>>",
                r"<<a>>.<<b>> | <<c>>,<<b>> | <<a>>,<<b>>,000",
                a=a,
                b=b,
                c=a + 1,
            ),
            fill(r"<<a>>,\!<<b>>,\!000 | <<a>><<b>>000 | <<a>><<b>> \times 10^3", r"<<a>><<b>>00 | <<a>><<b>>001", a=a, b=b),
            fill(r"2^{<<k>>} | <<v>> | 2 \cdot 2^{<<j>>}", r"2^{<<j>>} | 2^{<<k>>}-1 | <<w>>", k=k, j=k - 1, v=2**k, w=2**k + 1),
            fill(r"<<v>> | <<n>>! | <<n>> \cdot <<m>>!", r"<<m>>! | <<n>>", n=k // 3, m=k // 3 - 1, v=math.factorial(k // 3)),
            fill(
                r"<<v>> | \binom{<<k>>}{3} | \dbinom{<<k>>}{<<j>>}", r"\binom{<<k>>}{2} | \frac{<<k>>}{3}", k=k, j=k - 3, v=math.comb(k, 3)
            ),
        ]
    )


def fraction():
    a, b = coprime()
    w, d = between(1, 9), pick([4, 5, 8])
    return pick(
        [
            fill(
                r"\frac{<<a>>}{<<b>>} | \dfrac{<<a>>}{<<b>>} | <<a>>/<<b>> | \frac{<<c>>}{<<e>>} | \tfrac{<<a>>}{<<b>>} | <<long>>",
                r"\frac{<<b>>}{<<a>>} | -\frac{<<a>>}{<<b>>} | \frac{<<c>>}{<<b>>} | <<short>> | <<a>>",
                a=a,
                b=b,
                c=2 * a,
                e=2 * b,
                long=f"{a / b:.8f}",
                short=f"{a / b:.2f}",
            ),
            fill(
                r"-\frac{<<a>>}{<<b>>} | \frac{-<<a>>}{<<b>>} | -<<a>>/<<b>> | \frac{<<a>>}{-<<b>>}",
                r"\frac{<<a>>}{<<b>>} | -\frac{<<a>>}{<<c>>}",
                a=a,
                b=b,
                c=b + 1,
            ),
            fill(r"\frac3<<d>> | <<v>> | 3/<<d>> | \frac 3{<<d>>}", r"\frac1<<d>> | 3<<d>> | <<v>>1", d=d, v=3 / d),
            fill(
                r"<<w>>\frac{1}{<<d>>} | \frac{<<n>>}{<<d>>} | <<v>> | <<w>> \frac{1}{<<d>>}",
                r"\frac{<<w>>}{<<d>>} | <<w>>\frac{3}{<<d>>}",
                w=w,
                d=d,
                n=w * d + 1,
                v=w + 1 / d,
            ),
        ]
    )


def decimal():
    n = between(11, 99)
    return pick(
        [
            fill(r"0.<<n>> | .<<n>> | 0.<<n>>0 | \frac{<<n>>}{100}", r"0.0<<n>> | <<n>> | 0.<<n>>1", n=n),
            fill(r"0.00<<n>> | <<v>> \times 10^{-3} | \frac{<<n>>}{10000}", r"<<v>> \times 10^{3} | 0.0<<n>>", n=n, v=n / 10),
            fill(r"\$<<n>>.50 | <<n>>.5 | <<n>>.50 | \$<<n>>.5", r"\$<<n>>.05 | <<n>> | <<n>>50", n=n),
        ]
    )


def radical():
    a, b, r = between(2, 7), between(2, 9), pick([2, 3, 5, 6, 7])
    return pick(
        [
            fill(
                r"<<a>>\sqrt{<<r>>} | \sqrt{<<s>>} | <<a>>\sqrt<<r>> | <<a>> \cdot \sqrt{<<r>>}",
                r"\sqrt{<<t>>} | <<a>>\sqrt[3]{<<r>>} | <<v>> | <<a>>+\sqrt{<<r>>}",
                a=a,
                r=r,
                s=a * a * r,
                t=a * r,
                v=f"{a * r**0.5:.2f}",
            ),
            fill(
                r"\frac{\sqrt{<<r>>}}{<<r>>} | \frac{1}{\sqrt{<<r>>}} | <<r>>^{-1/2} | \sqrt{\frac{1}{<<r>>}}",
                r"\sqrt{<<r>>} | \frac{1}{<<r>>}",
                r=r,
            ),
            fill(
                r"\frac{<<a>>+\sqrt{<<r>>}}{<<b>>} | \frac{\sqrt{<<r>>} + <<a>>}{<<b>>} | \frac{<<a>>}{<<b>>} + \frac{\sqrt{<<r>>}}{<<b>>}",
                r"\frac{<<a>>-\sqrt{<<r>>}}{<<b>>} | <<a>>+\frac{\sqrt{<<r>>}}{<<b>>}",
                a=a,
                b=b,
                r=r,
            ),
            fill(
                r"<<a>>\sqrt[3]{<<r>>} | \sqrt[3]{<<s>>} | <<a>> \cdot <<r>>^{\frac{1}{3}}",
                r"\sqrt{<<s>>} | \sqrt[3]{<<r>>}",
                a=a,
                r=r,
                s=a**3 * r,
            ),
            fill(
                r"<<a>> \pm \sqrt{<<r>>} | <<a>>+\sqrt{<<r>>}, <<a>>-\sqrt{<<r>>}",
                r"<<a>>+\sqrt{<<r>>} | -<<a>> \pm \sqrt{<<r>>}",
                a=a,
                r=r,
            ),
        ]
    )


def constant():
    a, b = coprime()
    return pick(
        [
            fill(
                r"\frac{<<a>>\pi}{<<b>>} | \frac{<<a>>}{<<b>>}\pi | <<a>>\pi/<<b>> | \dfrac{<<a>> \pi}{<<b>>}",
                r"\frac{<<a>>}{<<b>>} | \frac{<<a>>}{<<b>>\pi}",
                a=a,
                b=b,
            ),
            fill(r"<<a>>+<<b>>i | <<b>>i + <<a>> | <<a>> + <<b>> i", r"<<a>>-<<b>>i | <<b>>+<<a>>i | <<a>>", a=a, b=b),
            fill(r"2\ln <<b>> | \ln <<s>> | \ln(<<s>>)", r"\ln <<b>> | \log_2 <<s>>", b=b, s=b * b),
            fill(r"e^{<<b>>}-1 | -1 + e^{<<b>>}", r"e^{<<c>>} | e^{<<b>>}+1", b=b, c=b - 1),
        ]
    )


def percentage():
    n = between(2, 99)
    return pick(
        [
            fill(
                r"<<n>>\% | <<n>> | <<v>> | <<n>> \% | \frac{<<n>>}{100}", r"<<m>>\% | <<n>>0\% | <<v>>\% | <<m>>", n=n, m=n + 1, v=n / 100
            ),
            fill(r"<<n>> | <<n>>\%", r"<<m>>\% | <<v>>", n=n, m=n + 5, v=n / 100),
            fill(r"<<n>>.5\% | <<v>> | <<n>>.50\%", r"<<n>>\% | <<n>>5\%", n=n, v=round((n + 0.5) / 100, 3)),
        ]
    )


def unit():
    n, name = between(2, 360), pick(["cm", "inches", "square units", "dollars", "miles per hour", "cents", "students"])
    return pick(
        [
            fill(
                r"<<n>> | <<n>> \text{ <<u>>} | <<n>>\text{ <<u>>} | <<n>> \, \text{<<u>>}",
                r"<<m>> \text{ <<u>>} | <<n>>.5\text{ <<u>>}",
                n=n,
                m=n + 1,
                u=name,
            ),
            fill(r"<<n>>\mbox{ cm}^2 | <<n>> | <<n>> \text{ cm}^2 | <<n>>\,\mathrm{cm}^2", r"<<n>>^2 | <<m>> \text{ cm}^2", n=n, m=2 * n),
            fill(r"<<n>>^\circ | <<n>> | <<n>>^{\circ} | <<n>> \text{ degrees}", r"<<m>>^\circ | -<<n>>^{\circ}", n=n, m=n + 10),
            fill(r"<<n>>\pi | <<n>>\pi \text{ <<u>>}", r"<<n>> \text{ <<u>>} | <<n>>\pi^2", n=n, u=name),
        ]
    )


def ordered():
    a, b, c = rng.sample(range(-9, 10), 3)
    return pick(
        [
            fill(
                r"(<<a>>,<<b>>) | \left( <<a>>, <<b>> \right) | (<<a>>.0, <<b>>) | (x, y) = (<<a>>, <<b>>)",
                r"(<<b>>,<<a>>) | (<<a>>,<<c>>) | (<<a>>,<<b>>,<<c>>) | <<a>>",
                a=a,
                b=b,
                c=c,
            ),
            fill(r"(<<a>>, <<b>>, <<c>>) | \left(<<a>>,<<b>>,<<c>>\right)", r"(<<a>>, <<c>>, <<b>>) | (<<a>>, <<b>>)", a=a, b=b, c=c),
            fill(
                r"\left( <<n>>, \frac{\pi}{2} \right) | (<<n>>, \pi/2) | (<<n>>,\dfrac{\pi}{2})",
                r"(<<n>>, \pi) | \left(\frac{\pi}{2}, <<n>>\right)",
                n=between(2, 9),
            ),
        ]
    )


def interval():
    a, b = sorted(rng.sample(range(-9, 20), 2))
    return pick(
        [
            fill(
                r"[<<a>>,<<b>>) | \left[ <<a>>, <<b>> \right) | [<<a>>, <<b>>.0)",
                r"(<<a>>,<<b>>) | [<<a>>,<<b>>] | (<<a>>,<<b>>] | [<<a>>,\infty)",
                a=a,
                b=b,
            ),
            fill(r"(-\infty, <<a>>] | \left(-\infty,<<a>>\right]", r"(-\infty, <<a>>) | [<<a>>, \infty) | (-\infty, <<b>>]", a=a, b=b),
            fill(
                r"(-\infty,<<a>>) \cup (<<b>>,\infty) | (<<b>>, +\infty) \cup (-\infty, <<a>>)",
                r"(<<a>>,<<b>>) | (-\infty,<<a>>] \cup [<<b>>,\infty) | (<<b>>,\infty)",
                a=a,
                b=b,
            ),
            fill(r"x \in [<<a>>,<<b>>] | [<<a>>, <<b>>]", r"(<<a>>, <<b>>) | x \in [<<a>>, <<b>>)", a=a, b=b),
            fill(r"<<a>> < x \le <<b>> | (<<a>>, <<b>>] | <<a>><x\leq <<b>>", r"[<<a>>, <<b>>] | <<a>> < x < <<b>>", a=a, b=b),
            fill(r"x \ge <<a>> | <<a>> \leq x | [<<a>>, \infty) | x \geq <<a>>", r"x > <<a>> | x \le <<a>> | <<a>>", a=a),
        ]
    )


def unordered():
    a, b, c = rng.sample(range(-9, 30), 3)
    return pick(
        [
            fill(
                r"<<a>>, <<b>> | <<b>>, <<a>> | \{<<a>>,<<b>>\} | <<b>> \text{ and } <<a>> | x = <<a>> \text{ or } x = <<b>>",
                r"<<a>> | <<a>>, <<c>> | <<a>>, <<b>>, <<c>>",
                a=a,
                b=b,
                c=c,
            ),
            fill(
                r"\{<<a>>,<<b>>,<<c>>\} | \left\{ <<c>>, <<a>>, <<b>> \right\} | <<b>>, <<c>>, <<a>>",
                r"\{<<a>>,<<b>>\} | \{<<a>>,<<b>>,31\} | \emptyset",
                a=a,
                b=b,
                c=c,
            ),
            fill(r"(<<a>>,<<b>>), (<<c>>,0) | (<<c>>, 0), (<<a>>, <<b>>)", r"(<<b>>,<<a>>), (<<c>>,0) | (<<a>>,<<b>>)", a=a, b=b, c=c),
        ]
    )


def matrix():
    a, b, c, d = rng.sample(range(-9, 10), 4)
    return pick(
        [
            fill(
                r"\begin{pmatrix} <<a>> & <<b>> \\ <<c>> & <<d>> \end{pmatrix} | \begin{bmatrix}<<a>>&<<b>>\\<<c>>&<<d>>\end{bmatrix}"
                r" | \left( \begin{array}{cc} <<a>> & <<b>> \\ <<c>> & <<d>> \end{array} \right)",
                r"\begin{pmatrix} <<a>> & <<c>> \\ <<b>> & <<d>> \end{pmatrix} | \begin{pmatrix} <<a>> & <<b>> \end{pmatrix}",
                a=a,
                b=b,
                c=c,
                d=d,
            ),
            fill(
                r"\begin{pmatrix} <<a>>/11 \\ <<b>> \\ <<c>> \end{pmatrix}"
                r" | \begin{pmatrix} \frac{<<a>>}{11} \\ <<b>> \\ <<c>> \end{pmatrix}",
                r"\begin{pmatrix} <<a>>/11 \\ <<b>> \\ <<d>> \end{pmatrix} | \begin{pmatrix} <<a>>/11 & <<b>> & <<c>> \end{pmatrix}",
                a=a,
                b=b,
                c=c,
                d=d,
            ),
        ]
    )


def polynomial():
    a, b = rng.sample(range(2, 10), 2)
    values = {"a": a, "b": b, "s": a + b, "p": a * b, "x": pick("xyn")}
    return pick(
        [
            fill(
                r"<<x>>^2+<<s>><<x>>+<<p>> | (<<x>>+<<a>>)(<<x>>+<<b>>) | <<p>> + <<s>><<x>> + <<x>>^{2}",
                r"(<<x>>-<<a>>)(<<x>>-<<b>>) | <<x>>^2+<<p>><<x>>+<<s>> | z^2+<<s>>z+<<p>>",
                **values,
            ),
            fill(
                r"\frac{<<x>>+<<a>>}{<<b>>} | \frac{<<x>>}{<<b>>} + \frac{<<a>>}{<<b>>} | (<<x>>+<<a>>)/<<b>>",
                r"<<x>>+\frac{<<a>>}{<<b>>} | \frac{<<b>>}{<<x>>+<<a>>}",
                **values,
            ),
            fill(r"<<a>>a^2b - <<p>>ab | <<a>>ab(a-<<b>>)", r"<<a>>ab^2 - <<p>>ab | <<a>>ab(a+<<b>>)", **values),
            fill(r"<<a>>\sin 2x | <<a>> \sin(2x) | 2 \cdot <<a>>\sin x \cos x", r"<<a>>\cos 2x | <<a>>\sin^2 x", **values),
            fill(r"<<a>>^{n+1} - <<b>> | <<a>> \cdot <<a>>^n - <<b>>", r"<<a>>^n - <<b>> | <<a>>^{n-1} - <<b>>", **values),
        ]
    )


def equation():
    a, b, c = rng.sample(range(2, 12), 3)
    values = {"a": a, "b": b, "c": c, "d": 2 * a, "e": 2 * b}
    return pick(
        [
            fill(
                r"y = <<a>>x + <<b>> | y=<<b>>+<<a>>x | <<a>>x + <<b>> | <<a>>x - y + <<b>> = 0 | 2y = <<d>>x + <<e>>",
                r"y = <<a>>x - <<b>> | y = <<b>>x + <<a>> | x = <<a>>y + <<b>>",
                **values,
            ),
            fill(
                r"<<a>>x - <<b>>y + z + <<c>> = 0 | <<a>>x - <<b>>y + z = -<<c>> | -<<a>>x + <<b>>y - z - <<c>> = 0",
                r"<<a>>x + <<b>>y + z + <<c>> = 0 | <<a>>x - <<b>>y + z = <<c>> | 0",
                **values,
            ),
            fill(r"x=<<a>> | <<a>> | x = \frac{<<d>>}{2}", r"x=<<b>> | y=<<a>> | <<d>>", **values),
            fill(
                r"\frac{x^2}{<<a>>} + \frac{y^2}{<<b>>} = 1 | \frac{y^2}{<<b>>} + \frac{x^2}{<<a>>} = 1",
                r"\frac{x^2}{<<a>>} - \frac{y^2}{<<b>>} = 1 | \frac{x^2}{<<b>>} + \frac{y^2}{<<a>>} = 1",
                **values,
            ),
        ]
    )


def choice():
    a, b = rng.sample("ABCDE", 2)
    return pick(
        [
            fill(r"\text{(<<a>>)} | <<a>> | \text{<<a>>} | (<<a>>) | \textbf{(<<a>>)}", r"<<b>> | \text{(<<b>>)} | <<a>>, <<b>>", a=a, b=b),
            fill(r"<<a>> | \text{<<a>>} | (<<a>>) | \mathrm{<<a>>}", r"<<b>> | (<<b>>) | \text{<<b>>}", a=a, b=b),
        ]
    )


def text():
    a, b = rng.sample(
        pick([["even", "odd", "neither"], ["ellipse", "parabola", "circle"], ["Monday", "Friday", "Sunday"], ["Evelyn", "Carla"]]), 2
    )
    return fill(
        r"\text{<<a>>} | <<a>> | \text{<<c>>} | \textbf{<<a>>}",
        r"\text{<<b>>} | <<b>> | \text{not <<a>>}",
        a=a,
        b=b,
        c=a.swapcase()[0] + a[1:],
    )


KINDS = [
    integer,
    large,
    fraction,
    decimal,
    radical,
    constant,
    percentage,
    unit,
    ordered,
    interval,
    unordered,
    matrix,
    polynomial,
    equation,
    choice,
    text,
]

REPLIES = [
    r"\boxed{<<x>>}",
    r"Adding the 2 cases gives $\boxed{<<x>>}$.",
    "From step 3 we have $k = 14$, so the result is\n\\[\n\\boxed{<<x>>}\n\\]",
    r"Therefore, the answer is \(\boxed{<<x>>}\).",
    "<think>\nPerhaps it is $<<y>>$. No: that counts 1 case twice.\n</think>\n\nIt comes to $\\boxed{<<x>>}$.",
    "A first try gives $\\boxed{<<y>>}$. That misses the last condition of the problem."
    " Once it is taken into account we find\n\n$$\\boxed{<<x>>}$$",
    r"The final answer is $<<x>>$. I hope it is correct.",
    "There are 4 steps to check.\n\nAnswer: $<<x>>$",
]
NUMBER_REPLIES = [
    "Each of the 3 parts is known now.\nAnswer: <<x>>",
    "She has 12 - 5 = 7 left.\n#### <<x>>",
    "So the answer is <<x>>.",
    "The answer is **<<x>>**.",
]


def pair():
    kind = pick(KINDS)
    same, other = kind()
    answer = same[0] if rng.random() < 0.8 else pick(same)
    given = pick(pick([same, other]))
    is_number = given.lstrip("-").replace(",", "").replace(".", "").isdigit()
    reply = pick(REPLIES + NUMBER_REPLIES * is_number).replace("<<x>>", given).replace("<<y>>", pick(same + other))
    # The answer is boxed for parsing, as in verl's use of math-verify.
    return {"kind": kind.__name__, "answer": answer, "reply": reply, "equal": verify(parse(f"\\boxed{{{answer}}}"), parse(reply))}


def write(name):
    rng.seed(name)
    rows = []
    while len(rows) < 500:
        row = pair()
        if row not in rows and sum(other["equal"] == row["equal"] for other in rows) < 250:
            rows.append(row)
    GOLDEN.mkdir(exist_ok=True)
    (GOLDEN / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


for name in sys.argv[1:] or ["development", "held-out"]:
    write(name)
