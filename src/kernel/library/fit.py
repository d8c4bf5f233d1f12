"""Writes constants.txt, the polynomials and constants of the kernel library. Needs mpmath.

Each polynomial is a weighted minimax fit. In f32, on an interval that ends at 0, the coefficients are rounded one at a
time, and the rest fitted again.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp

Real = Any
Function = Callable[[Real], Real]

mp.mp.prec = 240
PRECISION = {"f32": 24, "f64": 53}
BIAS = {"f32": 127, "f64": 1023}
LIFT = 64  # as in exponential.txt
GRID = 500


@dataclass
class Fit:
    """A polynomial for `target` on [low, high], whose error counts in proportion to `weight`."""

    name: str
    meaning: str
    degrees: dict[str, int]
    low: Real
    high: Real
    target: Function
    weight: Function
    at_zero: int | None = None  # the constant term, where it must be exact
    scaled: bool = False  # takes a factor, which the compiler folds into the coefficients


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +mp.mpf(value)


def literal(value: Real, dtype: str) -> str:
    if dtype == "f32":
        text = f"{float(rounded(value, 24)):.9g}"
        return f"splat_f32({text}f)" if "." in text or "e" in text else f"splat_f32({text}.0f)"
    return f"pattern_f64(0x{struct.pack('>d', float(value)).hex()}UL)"


def remark(value: Real, dtype: str) -> str:
    """Spells out an f64, whose literal is its bits."""
    return f" // {float(value)!r}" if dtype == "f64" else ""


def extrema(errors: list[Real], count: int) -> list[int]:
    """Where the error peaks, with alternating signs."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error < 0) != (errors[peaks[-1]] < 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(xs: list[Real], ys: list[Real], weights: list[Real], terms: int) -> list[Real]:
    """The coefficients, lowest first. It starts from a least-squares fit, whose error alternates often enough."""
    basis = [[x**k * w for x, w in zip(xs, weights, strict=True)] for k in range(terms)]
    wanted = [y * w for y, w in zip(ys, weights, strict=True)]
    solution = mp.lu_solve([[mp.fdot(a, b) for b in basis] for a in basis], [mp.fdot(a, wanted) for a in basis])
    rows = list(zip(*basis, strict=True))
    for _ in range(8):
        errors = [mp.fdot(row, list(solution)[:terms]) - y for row, y in zip(rows, wanted, strict=True)]
        nodes = extrema(errors, terms + 1)
        solution = mp.lu_solve([[*rows[i], (-1) ** j] for j, i in enumerate(nodes)], [wanted[i] for i in nodes])
    return list(solution)[:terms]


def solve(fit: Fit, dtype: str) -> tuple[list[Real], Real]:
    xs = [fit.low + (fit.high - fit.low) * mp.sin(mp.pi * (i + 0.5) / (2 * GRID)) ** 2 for i in range(GRID)]
    targets = [fit.target(x) for x in xs]
    weights = [abs(fit.weight(x)) for x in xs]
    fixed = [] if fit.at_zero is None else [mp.mpf(fit.at_zero)]
    while len(fixed) <= fit.degrees[dtype]:
        power = len(fixed)
        rest = [(y - mp.polyval(fixed[::-1], x)) / x**power for x, y in zip(xs, targets, strict=True)]
        rest_weights = [w * abs(x) ** power for x, w in zip(xs, weights, strict=True)]
        free = remez(xs, rest, rest_weights, fit.degrees[dtype] + 1 - power)
        one_at_a_time = dtype == "f32" and fit.low * fit.high == 0
        fixed += [rounded(c, PRECISION[dtype]) for c in (free[:1] if one_at_a_time else free)]
    return fixed, max(abs(mp.polyval(fixed[::-1], x) - y) * w for x, y, w in zip(xs, targets, weights, strict=True))


def polynomial(fit: Fit, dtype: str) -> str:
    coefficients, error = solve(fit, dtype)
    factor, parameter = ("factor * ", f", {dtype} factor") if fit.scaled else ("", "")
    first, *others = reversed(coefficients)
    interval = f"[{float(fit.low):.4g}, {float(fit.high):.4g}]"
    lines = [
        f"// {fit.meaning} on {interval}, with a weighted error of {float(error):.1e}.",
        f"fn {dtype} {fit.name}_polynomial_{dtype}({dtype} x{parameter}) {{",
        f"    let {dtype} p = {factor}{literal(first, dtype)};{remark(first, dtype)}",
        *(f"    p = fma_{dtype}(p, x, {factor}{literal(c, dtype)});{remark(c, dtype)}" for c in others),
        "    return p;",
        "}",
    ]
    return "\n".join(lines)


def of_root(function: Function) -> Function:
    return lambda x: function(mp.sqrt(x))


def gelu_fit() -> Fit:
    """Left of -1 it is the absolute error of gelu that counts. Left of the interval the fit falls ever faster."""

    def weight(x: Real) -> Real:
        return mp.ln2 * x * (1 if x > -1 else -x * mp.ncdf(x) / mp.ncdf(-1))

    def target(x: Real) -> Real:
        return mp.log(2 * mp.ncdf(x), 2) / x

    return Fit("gelu", "log2(2 P(Z < x)) / x", {"f32": 7}, mp.mpf(-6), mp.mpf(0), target, weight)


def gelu_floor() -> Real:
    coefficients, _ = solve(gelu_fit(), "f32")
    return mp.findroot(lambda x: x * mp.polyval(coefficients[::-1], x) + BIAS["f32"] + LIFT, -12)


def scaled_tail(t: Real) -> Real:
    a = 4 * (1 + t) / (1 - t)
    return (a + 4) * mp.ncdf(-a) * mp.exp(a * a / 2)


def fits() -> Iterator[Fit]:
    def both(f32: int, f64: int) -> dict[str, int]:
        return {"f32": f32, "f64": f64}

    half, zero, one = mp.ln2 / 2 * 1.001, mp.mpf(0), mp.mpf(1)
    quarter = (mp.pi / 4 * 1.004) ** 2
    # fmt: off
    yield Fit("quick_exp", "factor * e^x", both(5, 11), -half, half, mp.exp, lambda x: mp.exp(-x), at_zero=1,
              scaled=True)
    yield Fit("exp", "factor * e^x", both(6, 11), -half, half, mp.exp, lambda x: mp.exp(-x), at_zero=1, scaled=True)
    yield Fit("exp2", "factor * 2^x", both(5, 11), -one / 2, one / 2, lambda x: 2**x, lambda x: 2**-x, at_zero=1,
              scaled=True)
    yield Fit("expm1", "(e^x - 1 - x) / x^2", both(4, 10), -half, half,
              lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.expm1(x))
    yield Fit("pow", "(2^x - 1 - x ln 2) / x^2", both(5, 10), -one / 2, one / 2,
              lambda x: (2**x - 1 - x * mp.ln2) / x**2, lambda x: x**2 / 2**x)
    yield Fit("log", "(log(1 + x) - x) / x^2", {"f32": 7}, mp.sqrt(0.5) - 1, mp.sqrt(2) - 1,
              lambda x: (mp.log1p(x) - x) / x**2, lambda x: x**2 / mp.log1p(x))
    yield Fit("log", "(2 atanh(s) - 2 s) / s^3 for x = s^2", {"f64": 6}, zero, mp.mpf(0.0295),
              of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3), lambda x: x / 2)
    yield Fit("atanh", "(3 atanh(s) - 3 s - s^3) / s^5 for x = s^2", both(2, 7), zero, mp.mpf(0.0295),
              of_root(lambda s: (3 * (mp.atanh(s) - s) - s**3) / s**5), lambda x: x**2 / 3)
    yield Fit("short_log2", "log2((1 + s) / (1 - s)) / s for x = s^2", {"f64": 4}, zero, mp.mpf(0.0295),
              of_root(lambda s: 2 * mp.atanh(s) / s / mp.ln2), lambda x: mp.ln2 / 2)
    yield Fit("short_exp2", "2^x", {"f64": 6}, -one / 2, one / 2, lambda x: 2**x, lambda x: 2**-x, at_zero=1)
    yield Fit("sin", "(sin(r) - r) / r^3 for x = r^2", both(2, 5), zero, quarter,
              of_root(lambda r: (mp.sin(r) - r) / r**3), of_root(lambda r: r**3 / mp.sin(r)))
    yield Fit("cos", "cos(r) for x = r^2", both(4, 7), zero, quarter, of_root(mp.cos), of_root(mp.sec), at_zero=1)
    yield Fit("atan", "(atan(t) - t) / t^3 for x = t^2", both(7, 19), zero, one,
              of_root(lambda t: (mp.atan(t) - t) / t**3), of_root(lambda t: t**3 / mp.atan(t)))
    yield Fit("erf", "log(erfc(-x)) / x - 1", {"f32": 7}, -4 * one, zero,
              lambda x: mp.log(mp.erfc(-x)) / x - 1, lambda x: x * mp.erfc(-x) / mp.erf(x))
    yield Fit("erf", "erf(a) / a - 1 for x = a^2", {"f64": 11}, zero, one,
              of_root(lambda a: mp.erf(a) / a - 1), of_root(lambda a: a / mp.erf(a)))
    yield gelu_fit()
    yield Fit("tail", "(a + 4) e^(a^2 / 2) P(Z > a) for x = (a - 4) / (a + 4)", {"f64": 23}, -one, one * 35 / 43,
              scaled_tail, lambda x: 1 / scaled_tail(x))
    # fmt: on


def pieces(name: str, value: Real, widths: list[int]) -> dict[str, Real]:
    """Splits a value into a sum of numbers of few bits, whose products with small integers are exact."""
    parts = {}
    for index, width in enumerate(widths):
        parts[f"{name}_part{index}"] = part = rounded(value, width)
        value -= part
    return parts


def constants(dtype: str) -> dict[str, Real]:
    single = dtype == "f32"
    bits = PRECISION[dtype]
    linear = 2 * mp.sqrt(2 / mp.pi) / mp.ln2
    cubic = linear * mp.mpf("0.044715")
    return {
        "ln2": mp.ln2,
        "log2_e": 1 / mp.ln2,
        "half_pi": mp.pi / 2,
        "inverse_half_pi": 2 / mp.pi,
        "sqrt_half": mp.sqrt(0.5),
        "gelu_tanh_linear": linear,
        "gelu_tanh_cubic": cubic,
        "gelu_tanh_floor": mp.findroot(lambda x: x * (linear + cubic * x * x) + BIAS[dtype] + LIFT, -15),
        **({"gelu_floor": gelu_floor()} if single else {}),
        **pieces("ln2", mp.ln2, [bits // 2, bits]),
        **pieces("atanh_to_log2", 2 / (3 * mp.ln2), [bits // 2, bits]),
        **pieces("half_pi", mp.pi / 2, [11, 11, 11, 11, bits] if single else [33, 33, 33, bits]),
    }


def turn_words(dtype: str, count: int) -> str:
    lines = [
        "// Word `place` of 1 / 2pi in base 2^64. Word 0 is the integer part.",
        f"fn u64 turn_word_{dtype}(u64 place) {{",
        "    let u64 word = splat_u64(0UL);",
    ]
    for place in range(1, count + 1):
        with mp.workprec(64 * count + 128):
            word = int(mp.ldexp(1 / (2 * mp.pi), 64 * place)) % 2**64
        found = f"eq_u64(place, splat_u64({place}UL))"
        lines.append(f"    word = select_u64({found}, splat_u64({word:#018x}UL), word);")
    return "\n".join([*lines, "    return word;", "}"])


def main() -> None:
    blocks = ["// Written by fit.py."]
    for dtype, words in (("f32", 4), ("f64", 19)):
        for name, value in constants(dtype).items():
            blocks.append(f"fn {dtype} {name}_{dtype}() {{ return {literal(value, dtype)}; }}{remark(value, dtype)}")
        blocks += [polynomial(fit, dtype) for fit in fits() if dtype in fit.degrees]
        blocks.append(turn_words(dtype, words))
    Path(__file__).with_name("constants.txt").write_text("\n\n".join(blocks) + "\n")


if __name__ == "__main__":
    main()
