"""Compares Tenon with ONNX Runtime: whether they agree, and their speed, memory and time to the first answer.

A MODEL is an ONNX file, or a folder with model.onnx and perhaps input_0.npy, input_1.npy and so on. Inputs that are not
given are made up: floats from 0 to 1, and ones for integers and booleans. The exit status is 1 if any model fails or
disagrees.

The two sides take turns, each time in a new process, and each figure is the median over those rounds. The first answer
is timed from opening the file, which for Tenon is the compiled module. Memory is the peak resident size: Tenon's is that
of its whole process, and ONNX Runtime's is less what its Python held after the imports.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

try:
    import numpy as np
    import onnxruntime as ort
except ImportError as missing:
    sys.exit(
        f"{missing}. Install ONNX Runtime and NumPy, for example:\n"
        "    python3 -m venv build/ort && build/ort/bin/pip install onnxruntime numpy\n"
        "    make compare PYTHON=build/ort/bin/python MODEL=model.onnx"
    )

ROOT = Path(__file__).resolve().parent.parent
FIGURES = ("median_ms", "first_ms", "peak_mb")
T = TypeVar("T")


class Failure(Exception):
    """Why one model could not be compared."""


@dataclass
class Peer:
    """ONNX Runtime, with its default optimisations, on one model."""

    model: Path
    threads: int
    fixed: dict[str, int]

    def open(self) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = self.threads
        for name, size in self.fixed.items():
            options.add_free_dimension_override_by_name(name, size)
        return ort.InferenceSession(str(self.model), options, providers=["CPUExecutionProvider"])

    def signature(self) -> list[tuple[str, str, list[int | str | None]]]:
        return [(x.name, x.type, x.shape) for x in self.open().get_inputs()]

    def answer(self, files: Mapping[str, Path]) -> list[Any]:
        return list(self.open().run(None, {name: np.load(path) for name, path in files.items()}))

    def measure(self, files: Mapping[str, Path], seconds: float) -> dict[str, float]:
        """Does what tools/probe does for Tenon."""
        python = megabytes("VmRSS")
        feed = {name: np.load(path) for name, path in files.items()}
        start = time.perf_counter()
        session = self.open()
        session.run(None, feed)
        first = time.perf_counter() - start
        for period in (seconds / 5, seconds):
            times: list[float] = []
            end = time.perf_counter() + period
            while (start := time.perf_counter()) < end or not times:
                session.run(None, feed)
                times.append(time.perf_counter() - start)
        peak = megabytes("VmHWM") - python
        return {"median_ms": 1000 * statistics.median(times), "first_ms": 1000 * first, "peak_mb": peak}


def megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def attempt(function: Callable[..., T], *args: Any) -> T:
    try:
        return function(*args)
    except Exception as error:  # ONNX Runtime's errors have no base of their own.
        raise Failure(f"ONNX Runtime: {error}") from None


def in_new_process(function: Callable[..., T], *args: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(attempt, function, *args).result()


def command(program: str, *args: object, threads: int | None = None) -> str:
    environment = os.environ | ({"GOMAXPROCS": str(threads)} if threads else {})
    done = subprocess.run([ROOT / "bin" / program, *map(str, args)], capture_output=True, text=True, env=environment)
    if done.returncode:
        raise Failure(done.stderr.strip())
    return done.stdout


def make_up(name: str, kind: str, dims: Sequence[int | str | None], sizes: Mapping[str, int]) -> np.ndarray:
    element = re.fullmatch(r"tensor\((float|float16|double|bool|u?int(?:8|16|32|64))\)", kind)
    if not element:
        raise Failure(f"input {name!r} is {kind}: only tensors of NumPy's numeric types can be compared")
    dtype = np.dtype("float32" if element[1] == "float" else element[1])
    shape = [d if isinstance(d, int) else sizes.get(d or "", 1) for d in dims]
    if unset := [d or "?" for d in dims if not isinstance(d, int) and d not in sizes]:
        print(f"{name}: taking 1 for {', '.join(unset)}; choose with --dim or --input", file=sys.stderr)
    return (
        np.random.default_rng(list(name.encode())).random(shape).astype(dtype) if dtype.kind == "f" else np.ones(shape, dtype)
    )


def gather_inputs(peer: Peer, folder: Path | None, options: argparse.Namespace, work: Path) -> dict[str, Path]:
    """Returns a file for each input, in order. With --fix, it also tells the peer their named sizes."""
    signature = attempt(peer.signature)
    given, sizes = dict(options.input), {name: int(size) for name, size in options.dim}
    inputs = [name for name, _, _ in signature]
    named = sorted({d for _, _, dims in signature for d in dims if isinstance(d, str)})
    for what, asked, known in (("input", given, inputs), ("size", sizes, named)):
        if unknown := sorted(set(asked) - set(known)):
            raise Failure(f"there is no {what} {unknown[0]!r}: the model has {known}")
    arrays = {}
    for i, (name, _, dims) in enumerate(signature):
        if folder and (folder / f"input_{i}.npy").exists():
            given.setdefault(name, folder / f"input_{i}.npy")
        if name in given:
            try:
                arrays[name] = np.load(given[name])
            except (OSError, ValueError, EOFError) as error:
                raise Failure(f"input {name!r}: cannot read {given[name]} as a .npy file: {error}") from None
            sizes |= {d: size for d, size in zip(dims, arrays[name].shape) if isinstance(d, str)}
    files = {}
    for i, (name, kind, dims) in enumerate(signature):
        x = arrays[name] if name in arrays else make_up(name, kind, dims, sizes)
        files[name] = work / f"input_{i}.npy"
        np.save(files[name], x.astype(x.dtype.newbyteorder("="), order="C"))
    if options.fix:
        peer.fixed = {name: sizes.get(name, 1) for name in named}
    return files


def difference(got: np.ndarray, want: np.ndarray) -> float:
    """Returns the largest error, as a fraction of the largest finite magnitude that is wanted."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise Failure(f"Tenon gives {got.dtype}{list(got.shape)} where ONNX Runtime gives {want.dtype}{list(want.shape)}")
    if want.dtype.kind != "f":
        return float(not np.array_equal(got, want))
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        return 1.0
    x, y = got[finite].astype(np.float64), want[finite].astype(np.float64)
    return float(np.abs(x - y).max(initial=0) / (np.abs(y).max(initial=0) or 1))


def compare(path: Path, options: argparse.Namespace, work: Path) -> dict[str, Any]:
    folder = path if path.is_dir() else None
    peer = Peer(path / "model.onnx" if folder else path, options.threads, {})
    if not peer.model.is_file():
        raise Failure(f"there is no file {peer.model}")
    files, module = gather_inputs(peer, folder, options, work), work / "model.tenon"
    start = time.perf_counter()
    command("tenon", "compile", peer.model, "--cpu=host", "-o", module, *(f"--dim={k}={n}" for k, n in peer.fixed.items()))
    report: dict[str, Any] = {"threads": options.threads, "compile_s": time.perf_counter() - start}

    command("tenon", "run", module, "--output-dir", work, *(f"--input={file}" for file in files.values()))
    wanted = attempt(peer.answer, files)
    report["difference"] = max(difference(np.load(work / f"output_{i}.npy"), want) for i, want in enumerate(wanted))
    report["agree"] = report["difference"] <= options.tolerance

    rounds: dict[str, list[dict[str, float]]] = {"onnxruntime": [], "tenon": []}
    for _ in range(options.rounds):
        rounds["onnxruntime"].append(in_new_process(peer.measure, files, options.seconds))
        probed = command("probe", f"-duration={options.seconds:f}s", "calls", module, *files.values(), threads=options.threads)
        rounds["tenon"].append(json.loads(probed))
    for side, results in rounds.items():
        report[side] = {figure: statistics.median(r[figure] for r in results) for figure in FIGURES}
    report["speed_up"] = report["onnxruntime"]["median_ms"] / report["tenon"]["median_ms"]
    return report


def describe(report: Mapping[str, Any]) -> str:
    lines = [f"{report['model']}", f"{'':20}{'a call, ms':>12}{'first answer, ms':>20}{'peak memory, MB':>20}"]
    for side, title in (("onnxruntime", "ONNX Runtime"), ("tenon", "Tenon")):
        call, first, peak = (report[side][figure] for figure in FIGURES)
        lines.append(f"  {title:18}{call:12.4g}{first:20.1f}{peak:20.1f}")
    verdict = "agree" if report["agree"] else "DISAGREE"
    lines.append(
        f"  speed-up {report['speed_up']:.2f} with --threads {report['threads']}; compiled in {report['compile_s']:.1f} s"
    )
    lines.append(f"  the results {verdict}: they differ by {report['difference']:.1e} of the largest value\n")
    return "\n".join(lines)


def assignment(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL")
    add("--threads", type=int, default=1, metavar="N", help="for each side (default: 1)")
    add("--dim", type=assignment, action="append", default=[], metavar="NAME=N", help="a named size of made-up inputs")
    add("--input", type=assignment, action="append", default=[], metavar="NAME=FILE.npy", help="an input")
    add("--fix", action="store_true", help="tell both sides the named sizes beforehand, in place of leaving them open")
    add("--seconds", type=float, default=1, help="how long each side is timed in a round (default: 1)")
    add("--rounds", type=int, default=3, help="(default: 3)")
    add(
        "--tolerance", type=float, default=1e-3, help="of an output's largest value; quantised models need more (default: 1e-3)"
    )
    add("--json", action="store_true", help="print a list with an object for each model")
    options = parser.parse_args()
    if min(options.threads, options.seconds, options.rounds) <= 0 or not all(n.isdecimal() for _, n in options.dim):
        parser.error("--threads, --seconds and --rounds must be positive, and each --dim a whole number")
    return options


def main() -> int:
    options = parse_arguments()
    if subprocess.run(["go", "build", "-o", "bin/", "./cmd/tenon", "./tools/probe"], cwd=ROOT).returncode:
        return 1
    reports: list[dict[str, Any]] = []
    for path in options.models:
        if len(options.models) > 1 and path.is_dir() and not (path / "model.onnx").exists():
            print(f"{path}: skipped, since it has no model.onnx", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as work:
            try:
                reports.append({"model": str(path)} | compare(path, options, Path(work)))
            except Failure as failure:
                reports.append({"model": str(path), "error": str(failure)})
                print(f"{path}: {failure}", file=sys.stderr)
                continue
        if not options.json:
            print(describe(reports[-1]), flush=True)
    if options.json:
        print(json.dumps(reports, indent=2))
    return 0 if reports and all(report.get("agree") for report in reports) else 1


if __name__ == "__main__":
    sys.exit(main())
