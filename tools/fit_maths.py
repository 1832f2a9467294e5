"""Derives the constants and polynomials of internal/codegen/maths, and writes them to a Go file.

Usage: fit_maths.py OUT.go (needs numpy, scipy and mpmath)

Each fit minimises the greatest relative error of the function that the polynomial is part of. Its coefficients are
rounded to the target type one at a time, and the rest are fitted again to make up for that.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

mp.mp.prec = 200
Real = Any  # mpmath has no type stubs
Sample = tuple[Real, Real, Real]  # the polynomial's argument, its ideal value, and the weight of an error in it
POINTS = 400


@dataclass(frozen=True)
class Precision:
    name: str
    bits: int  # of the significand
    exponent: int  # bits

    def pick(self, single: Any, double: Any) -> Any:
        return single if self.bits == 24 else double

    def text(self, x: Real) -> str:
        return str(self.pick(np.float32, np.float64)(float(x)))


def rounded(x: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +x


def nodes(lo: Real, hi: Real) -> list[Real]:
    return [lo + (hi - lo) * (1 - mp.cos(mp.pi * (i + 0.5) / POINTS)) / 2 for i in range(POINTS)]


def chebyshev(count: int, lo: Real, hi: Real) -> list[Any]:
    """Returns the coefficients of the first Chebyshev polynomials of an interval."""
    shift, scale = -(hi + lo) / (hi - lo), 2 / (hi - lo)
    basis = [np.array([mp.mpf(k == 0) for k in range(count)])]
    for k in range(1, count):
        product = basis[-1] * shift + np.roll(basis[-1], 1) * scale
        basis.append(product if k == 1 else 2 * product - basis[-2])
    return basis


def minimax(errors: list[Real], slopes: Any) -> list[Real]:
    """Returns the multiples of the columns of slopes that make the greatest of errors least."""
    scale = max(map(abs, errors))
    q, r = np.linalg.qr(slopes)
    e, ones = np.array([float(x / scale) for x in errors]), np.ones((len(errors), 1))
    cost = np.append(np.zeros(q.shape[1]), 1)
    best = linprog(cost, np.block([[q, -ones], [-q, -ones]]), np.concatenate([-e, e]), bounds=(None, None))
    return [scale * x for x in np.linalg.solve(r, best.x[:-1])]


def polynomial(p: Precision, terms: int, samples: list[Sample]) -> tuple[list[Real], float]:
    """Returns the best coefficients in a precision, and their error in units of its roundoff."""
    lo, hi = samples[0][0], samples[-1][0]
    xs, weights = (np.array([float(sample[i]) for sample in samples]) for i in (0, 2))
    # The solver works in doubles, so it only finds corrections, and in a basis that is well conditioned.
    basis = chebyshev(terms, lo, hi)
    values = np.polynomial.chebyshev.chebvander((2 * xs - float(lo + hi)) / float(hi - lo), terms - 1)
    coefficients = np.array([mp.mpf(0)] * terms)

    def errors() -> list[Real]:
        return [(mp.polyval(list(coefficients[::-1]), x) - y) * w for x, y, w in samples]

    for first in range(terms):
        free = terms - first
        for _ in range(4 if first == 0 else 1):
            for k, change in enumerate(minimax(errors(), values[:, :free] * (weights * xs**first)[:, None])):
                coefficients[first:] += basis[k][:free] * change
        coefficients[first] = rounded(coefficients[first], p.bits)
    return list(coefficients), float(max(map(abs, errors())) * 2**p.bits)


def remainder(
    function: Callable[[Real], Real], head: Callable[[Real], Real], power: int, stride: int, lo: Real, hi: Real
) -> list[Sample]:
    """Samples P in function(x) = head(x) + x^power P(x^stride)."""
    return [(x**stride, (function(x) - head(x)) / x**power, abs(x**power / function(x))) for x in nodes(lo, hi)]


def erfc_samples(p: Precision) -> list[Sample]:
    """Samples P in erfc(a) = exp(-a²) / (1 + 2a + a P(u - 1/2)), where u = a / (a + 3)."""
    limit = p.pick(10.1, 27.3)
    samples = []
    for u in nodes(0, mp.mpf(limit) / (limit + 3)):
        a = 3 * u / (1 - u)
        denominator = mp.exp(-a * a) / mp.erfc(a)
        samples.append((u - 0.5, (denominator - 1) / a - 2, a / denominator))
    return samples


def erf_samples() -> list[Sample]:
    """Samples P in erf(a) = 1 - exp(-a - a P(a))."""
    return [(a, -mp.log(mp.erfc(a)) / a - 1, a * mp.erfc(a) / mp.erf(a)) for a in nodes(0, mp.mpf(4))]


def gelu_samples() -> list[Sample]:
    """Samples P in erfc(u √2) = 2^(u P(u)). It is the absolute error that counts."""
    tails = [(u, mp.erfc(u * mp.sqrt(2))) for u in nodes(0, mp.mpf(3))]
    return [(u, mp.log(tail, 2) / u, mp.log(2) * u * tail) for u, tail in tails]


def fits(p: Precision) -> Iterator[tuple[str, tuple[list[Real], float]]]:
    ln2, eighth = mp.log(2) * 1.001, mp.pi / 4 * 1.02  # a reduction can overshoot a little
    root2 = mp.sqrt(2)
    table: dict[str, tuple[int, list[Sample]]] = {
        "exp": (p.pick(6, 12), remainder(mp.exp, lambda x: 1 + x, 2, 1, -ln2, ln2)),
        "expm1": (p.pick(6, 11), remainder(mp.expm1, lambda x: x, 2, 1, -ln2 / 2, ln2 / 2)),
        "tanh": (p.pick(3, 6), remainder(mp.tanh, lambda x: x, 3, 2, 0, ln2 / 4)),
        "log": (p.pick(8, 20), remainder(mp.log1p, lambda x: x, 2, 1, root2 / 2 - 1, root2 - 1)),
        "atanh": (p.pick(3, 7), remainder(mp.atanh, lambda x: x + x**3 / 3, 5, 2, 0, 3 - 2 * root2)),
        "sin": (p.pick(3, 6), remainder(mp.sin, lambda x: x, 3, 2, 0, eighth)),
        "cos": (p.pick(4, 7), remainder(mp.cos, lambda _: 1, 2, 2, 0, eighth)),
        "tan": (p.pick(7, 15), remainder(mp.tan, lambda x: x, 3, 2, 0, eighth)),
        "atan": (p.pick(8, 20), remainder(mp.atan, lambda x: x, 3, 2, 0, 1)),
        "erfc": (p.pick(11, 26), erfc_samples(p)),
    }
    if p.bits == 24:
        table["erf"] = (8, erf_samples())
        table["shortExpm1"] = (5, table["expm1"][1])
        table["gelu"] = (8, gelu_samples())
        table["exp2"] = (6, remainder(lambda x: 2**x, lambda _: 1, 1, 1, -mp.mpf(0.5), mp.mpf(0.5)))
    else:
        table["erf"] = (13, remainder(mp.erf, lambda x: x, 1, 2, 0, 1))
    for name, (terms, samples) in table.items():
        yield name, polynomial(p, terms, samples)


def parts(x: Real, *widths: int) -> list[Real]:
    """Returns numbers of so many bits each, whose sum is near x."""
    result: list[Real] = []
    for bits in widths:
        result.append(rounded(x - sum(result), bits))
    return result


def two_over_pi(p: Precision) -> list[int]:
    """Returns the digits of 2/π that the greatest float needs, after a zero for those before the point."""
    width = p.pick(16, 32)
    count = 2 ** (p.exponent - 1) // width + 7
    with mp.workprec(count * width + 64):
        return [int(mp.floor(mp.ldexp(2 / mp.pi, k * width))) % 2**width for k in range(count)]


def declaration(p: Precision) -> str:
    def field(name: str, kind: str, words: list[str], comment: str = "") -> str:
        rows = [", ".join(words[i : i + 4]) + ",\n" for i in range(0, len(words), 4)]
        return f"{name}: []{kind}{{{comment}\n{''.join(rows)}}},\n"

    def floats(name: str, values: list[Real], comment: str = "") -> str:
        return field(name, "float64", [p.text(x) for x in values], comment)

    fields = [
        floats("ln2", parts(mp.log(2), p.bits - p.exponent - 1, p.bits)),
        floats("halfPi", parts(mp.pi / 2, p.bits, p.bits, p.bits)),
        floats("third", parts(mp.mpf(1) / 3, p.bits, p.bits)),
        field("twoOverPi", "uint64", [hex(digit) for digit in two_over_pi(p)]),
        *(floats(name, c, f" // within {error:.3f} * 2^-{p.bits}") for name, (c, error) in fits(p)),
    ]
    return f"\nvar {p.name} = constants{{\n{''.join(fields)}}}\n"


def main() -> None:
    source = "// Code generated by tools/fit_maths.py. DO NOT EDIT.\n\npackage maths\n"
    source += declaration(Precision("single", 24, 8)) + declaration(Precision("double", 53, 11))
    Path(sys.argv[1]).write_text(source)
    subprocess.run(["gofmt", "-w", sys.argv[1]], check=True)


if __name__ == "__main__":
    main()
