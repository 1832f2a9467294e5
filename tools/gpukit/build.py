"""Makes the GPU kit: one folder that checks and times Tenon on a machine with a GPU, and neither Go nor clang.

It needs torch, torchvision, onnx, onnxscript and numpy. Large weights and inputs do not travel: they become inputs of
the module, which the kit makes from a seed, with the mean and the spread of those that they stand for.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from cases import CASES

HERE = Path(__file__).resolve().parent
KIT_BYTES = 50_000_000
SMALL_MODEL_BYTES = 12_000_000  # one with no more keeps all its weights
KEPT_WEIGHT_BYTES = 150_000  # of any other, the smallest weights stay up to this much
KEPT_INPUT_BYTES = 100_000  # compressed

# Of the norm of an output's error, over that of the output. Where a model rounds to bytes, one step that is taken
# differently spreads through the later layers.
TOLERANCE, HALF_TOLERANCE, QUANTISED_TOLERANCE = 1e-3, 4e-3, 4e-2

Input = dict[str, Any]


def seeded(x: np.ndarray) -> Input:
    """Describes a uniform distribution like x's, which stays within x's range."""
    sample = x.ravel()[:: max(x.size // 100_003, 1) | 1].astype(np.float64)
    reach = 3**0.5 * sample.std()
    low, high = max(sample.mean() - reach, sample.min()), min(sample.mean() + reach, sample.max())
    return {"shape": x.shape, "low": low, "high": high}


def carried(x: np.ndarray, folder: Path, index: int) -> Input:
    if x.nbytes > 100 * KEPT_INPUT_BYTES or len(zlib.compress(x.tobytes(), 1)) > KEPT_INPUT_BYTES:
        return seeded(x)
    np.save(folder / f"input_{index}.npy", x)
    return {"file": f"input_{index}.npy"}


def unload(graph: onnx.GraphProto) -> list[Input]:
    """Turns the large weights of a graph into its last inputs."""
    for node in [n for n in graph.node if n.op_type == "Constant" and n.attribute[0].name == "value"]:
        graph.initializer.append(node.attribute[0].t)
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)
    weights = sorted(graph.initializer, key=lambda w: w.ByteSize())
    totals = np.cumsum([w.ByteSize() for w in weights])
    if not weights or totals[-1] <= SMALL_MODEL_BYTES:
        return []
    # Vectors stay: they are small, and biases, norms and shapes do not bear being made up.
    large = [w for w, total in zip(weights, totals) if total > KEPT_WEIGHT_BYTES and sum(n > 1 for n in w.dims) > 1]
    names = {w.name for w in large}
    inputs = [seeded(onnx.numpy_helper.to_array(w)) for w in large]
    declared = [onnx.helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in large]
    for entries in (graph.initializer, graph.input):
        for i in reversed([i for i, entry in enumerate(entries) if entry.name in names]):
            del entries[i]
    graph.input.extend(declared)
    return inputs


def compress(folder: Path) -> None:
    for path in list(folder.iterdir()):
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes(), 6, mtime=0))
        path.unlink()


def add_case(folder: Path, model: Path, arrays: list[np.ndarray], compile_command: list[str], scratch: Path) -> None:
    folder.mkdir(parents=True)
    inputs = [carried(x, folder, i) for i, x in enumerate(arrays)]
    tolerance = HALF_TOLERANCE if any(x.dtype == np.float16 for x in arrays) else TOLERANCE
    if model.suffix == ".onnx":
        loaded = onnx.load(model)
        inputs += unload(loaded.graph)
        if any("Quantize" in node.op_type for node in loaded.graph.node):
            tolerance = QUANTISED_TOLERANCE
        model = scratch / "model.onnx"
        onnx.save(loaded, model)
    (folder / "case.json").write_text(json.dumps({"tolerance": tolerance, "inputs": inputs}))
    subprocess.run([*compile_command, model, "-o", folder / "model.tenon"], check=True)
    compress(folder)
    print(f"{folder.parent.name}/{folder.name}: {size_of(folder) / 1e6:.2f} MB", file=sys.stderr)


def export(name: str, path: Path) -> list[np.ndarray]:
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)
    model, inputs = CASES[name]()
    # The older exporter is the quicker, but it runs the model, and a CPU takes minutes over a product of halves.
    halves = inputs[0].dtype == torch.float16
    torch.onnx.export(model.eval(), tuple(inputs), path, opset_version=18, dynamo=halves, verbose=False)
    return [x.numpy() for x in inputs]


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kit", type=Path, help="the folder to make")
    parser.add_argument("names", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument(
        "--more", type=Path, help="a folder of further cases: NAME/model.onnx or .mlir, and NAME/input_0.npy..."
    )
    parser.add_argument(
        "--cpu", default="x86-64-v3", choices=["x86-64", "x86-64-v3", "arm64"], help="that of the GPU's machine"
    )
    args = parser.parse_args()
    more = sorted(path for pattern in ("*/model.onnx", "*/model.mlir") for path in args.more.glob(pattern)) if args.more else []
    if args.more and not more:
        parser.error(f"{args.more} holds no NAME/model.onnx or NAME/model.mlir")
    if unknown := set(args.names) - set(CASES) - {model.parent.name for model in more}:
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    if args.kit.exists() and any(args.kit.iterdir()):
        parser.error(f"{args.kit} is not empty")

    args.kit.mkdir(parents=True, exist_ok=True)
    there = os.environ | {"CGO_ENABLED": "0", "GOOS": "linux", "GOARCH": "arm64" if args.cpu == "arm64" else "amd64"}
    programs = [HERE / "../../cmd/tenon", HERE / "check"]
    subprocess.run(["go", "build", "-ldflags=-s", "-o", args.kit.resolve(), *programs], check=True, cwd=HERE, env=there)
    compress(args.kit)
    for name in ("run", "cases.py"):
        shutil.copy(HERE / name, args.kit)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        subprocess.run(["go", "build", "-o", scratch, programs[0]], check=True, cwd=HERE)
        command = [str(scratch / "tenon"), "compile", "--target", "*", "--cpu", args.cpu]
        for name in CASES:
            if name in args.names or not args.names:
                arrays = export(name, scratch / "model.onnx")
                add_case(args.kit / "cases" / name, scratch / "model.onnx", arrays, command, scratch)
        for model in more:
            if model.parent.name in args.names or not args.names:
                paths = sorted(model.parent.glob("input_*.npy"), key=lambda path: int(path.stem.removeprefix("input_")))
                add_case(args.kit / "more" / model.parent.name, model, [np.load(path) for path in paths], command, scratch)
    size = size_of(args.kit)
    print(f"{args.kit} has {size / 1e6:.1f} MB: copy it to the machine, and run ./run there")
    if size > KIT_BYTES:
        sys.exit(f"that is over {KIT_BYTES / 1e6:.0f} MB: name fewer cases")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
