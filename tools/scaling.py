"""Measure what ten times the nodes, or the weights, costs to compile.

Each family of made-up models is compiled at two sizes. Time is CPU time, clang's included, and memory
is the peak of the largest process. The exit status is 1 if either grows more than twelvefold.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH = 16
MOST_GROWTH = 12


class Graph:
    """An ONNX graph under construction, with an input x of n rows."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.random = np.random.default_rng(0)
        self.names = 0
        self.x = self.input("n", WIDTH)

    def name(self) -> str:
        self.names += 1
        return f"v{self.names}"

    def input(self, *shape: int | str, element: int = onnx.TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(self.name(), element, shape))
        return self.inputs[-1].name

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.name()))
        return self.constants[-1].name

    def weights(self, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, dtype=np.float32))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [self.name()], **attributes))
        return self.nodes[-1].output[0]

    def body(self, kind: str, *inputs: str, params: tuple[str, ...] = ()) -> onnx.GraphProto:
        """A subgraph of one node. That of a loop also passes its condition on."""
        node = helper.make_node(kind, inputs, [self.name()])
        return helper.make_graph([node], "body", untyped(*params), untyped(*params[1:2], node.output[0]))

    def layer(self, x: str) -> str:
        return self.op("Tanh", self.op("MatMul", x, self.weights(WIDTH, WIDTH)))


def untyped(*names: str) -> list[onnx.ValueInfoProto]:
    return [helper.make_empty_tensor_value_info(name) for name in names]


Family = Callable[[Graph, int], list[str]]


def chain(step: Callable[[Graph, str, int], str]) -> Family:
    def build(g: Graph, count: int) -> list[str]:
        x = g.x
        for i in range(count):
            x = step(g, x, i)
        return [x]

    return build


def reshaped(g: Graph, x: str, _: int) -> str:
    return g.layer(g.op("Reshape", g.op("Transpose", x), g.op("Shape", x)))


def branch(g: Graph, x: str, _: int) -> str:
    condition = g.input(element=onnx.TensorProto.BOOL)
    return g.op("If", condition, then_branch=g.body("Neg", x), else_branch=g.body("Abs", x))


def loop(g: Graph, x: str, _: int) -> str:
    return g.op("Loop", g.constant(3), "", x, body=g.body("Add", "v", g.x, params=("i", "c", "v")))


def kernels(g: Graph, count: int) -> list[str]:
    return [g.op("Tanh", g.op("MatMul", g.input("n", 40 + i), g.weights(40 + i, WIDTH))) for i in range(count)]


def convolutions(g: Graph, count: int) -> list[str]:
    x = g.input(1, 256, 28, 28)
    for _ in range(count):
        x = g.op("Relu", g.op("Conv", x, g.weights(256, 256, 3, 3), pads=[1] * 4))
    return [x]


# Each family of ONNX models, with the count that makes its smaller model.
FAMILIES: dict[str, tuple[int, Family]] = {
    "elementwise": (2000, chain(lambda g, x, _: g.op("Abs", g.op("Sub", x, g.x)))),
    "layers": (1000, chain(lambda g, x, _: g.op("Softmax", g.op("Add", x, g.layer(x))))),
    "reshapes": (1000, chain(reshaped)),
    "slices": (12, chain(lambda g, x, _: g.layer(g.op("Slice", x, g.constant([1]), g.constant([2**63 - 1]))))),
    "appends": (100, chain(lambda g, x, _: g.op("Concat", x, g.layer(g.x), axis=0))),
    "branches": (1000, chain(branch)),
    "loops": (1000, chain(loop)),
    "wide-sum": (1000, lambda g, n: [g.op("Sum", *(g.layer(g.x) for _ in range(n)))]),
    "wide-concat": (200, lambda g, n: [g.op("Concat", *(g.layer(g.x) for _ in range(n)), axis=1)]),
    "outputs": (1000, lambda g, n: [g.layer(g.x) for _ in range(n)]),
    "inputs": (1000, lambda g, n: [g.layer(g.input("n", WIDTH)) for _ in range(n)]),
    "kernels": (10, kernels),
    "one-matrix": (8, lambda g, n: [g.op("MatMul", g.input("n", 1024), g.weights(1024, 1024 * n))]),
    "convolutions": (4, convolutions),
}


def stablehlo(count: int) -> str:
    """A chain of calls, each to a function of its own, as JAX writes layers."""
    t = f"tensor<?x{WIDTH}xf32>"
    callee = f"(%x: {t}) -> {t} {{\n%e = stablehlo.abs %x : {t}\n%y = stablehlo.subtract %e, %x : {t}\nreturn %y : {t}\n}}\n"
    calls = "".join(f"%{i + 1} = call @f{i}(%{i}) : ({t}) -> {t} loc(#loc{i})\n" for i in range(count))
    rest = "".join(f'func.func private @f{i}{callee}#loc{i} = loc("f{i}")\n' for i in range(count))
    return f"func.func @main(%0: {t}) -> {t} {{\n{calls}return %{count} : {t}\n}}\n{rest}"


COUNTS = {"stablehlo": 2000} | {family: count for family, (count, _) in FAMILIES.items()}


def save(family: str, count: int, path: Path) -> None:
    if family == "stablehlo":
        path.write_text(stablehlo(count))
        return
    g = Graph()
    outputs = untyped(*FAMILIES[family][1](g, count))
    graph = helper.make_graph(g.nodes, family, g.inputs, outputs, g.constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def measure(tenon: str, target: str, family: str, count: int, folder: Path) -> tuple[float, float]:
    """Returns the seconds and the megabytes that compiling takes."""
    model = folder / f"{family}-{count}"
    # A child's peak starts from its parent's, so this process must stay small.
    maker = multiprocessing.Process(target=save, args=(family, count, model))
    maker.start()
    maker.join()
    command = [tenon, "compile", str(model), "-o", os.devnull, "--cpu", "host", "--target", target]
    _, status, usage = os.wait4(os.posix_spawnp(tenon, command, os.environ), 0)
    if status != 0:
        sys.exit(f"{family} does not compile with a count of {count}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"of {', '.join(COUNTS)}; the default is all")
    parser.add_argument("--tenon", default="tenon", help="the command to measure")
    parser.add_argument("--target", default="cpu", help="the back end")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count")
    args = parser.parse_args()
    if unknown := set(args.families) - set(COUNTS):
        parser.error(f"there is no family {', '.join(sorted(unknown))}")
    worst = 0.0
    for family in args.families or COUNTS:
        count = max(round(COUNTS[family] * args.scale), 1)
        with tempfile.TemporaryDirectory() as folder:
            (time, memory), (time10, memory10) = (
                measure(args.tenon, args.target, family, n, Path(folder)) for n in (count, 10 * count)
            )
        worst = max(worst, time10 / time, memory10 / memory)
        print(
            f"{family:13} {count:5} to {10 * count:5}: {time:5.2f} to {time10:5.2f} s, {time10 / time:4.1f} times; "
            f"{memory:4.0f} to {memory10:4.0f} MB, {memory10 / memory:4.1f} times",
            flush=True,
        )
    sys.exit(worst > MOST_GROWTH)


if __name__ == "__main__":
    main()
