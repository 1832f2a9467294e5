"""Holds Tenon to PyTorch's f32 results on a GPU, and times both with all tensors on the device and a wait after each call.

The peer's time is the best of eager PyTorch, its replay as a CUDA graph and, with --compile, torch.compile. TF32 is off on
both sides. Speed-up is the peer's time over Tenon's. Cases are prepared side by side, and then timed one at a time.
"""

from __future__ import annotations

import argparse
import copy
import importlib
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from export import export, prepare
from torch import Tensor

LIMIT_S = 900  # for any one step, after which a case is given up
THERE = "cuda" if torch.cuda.is_available() else "cpu"  # Without a GPU, --devices cpu tries the script itself.


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=LIMIT_S, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip() or f"exit status {done.returncode}")
    return done.stdout


def listed(outputs: Any) -> list[Tensor]:
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def worst_error(got: list[Tensor], expected: list[Tensor]) -> float:
    pairs = [(a.cpu().double().flatten(), b.cpu().double().flatten()) for a, b in zip(got, expected, strict=True)]
    return float(np.max([float((a - b).norm() / b.norm()) for a, b in pairs]))


def median_ms(call: Callable[[], object]) -> float:
    times: list[float] = []
    for seconds in (0.2, 0.5):  # to warm up, then to measure
        times, end = [], time.perf_counter() + seconds
        while len(times) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            call()
            if THERE == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def captured(call: Callable[[], object]) -> Callable[[], object]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            call()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        call()
    return graph.replay


class Entry:
    """One case, exported and compiled, with the peer's forms of it."""

    def __init__(self, name: str, args: argparse.Namespace, folder: Path) -> None:
        torch.manual_seed(0)
        case = importlib.import_module(args.cases).CASES[name]()
        model, inputs = prepare(case, name, THERE)
        self.folder = folder
        self.expected = listed(copy.deepcopy(model).float()(*(x.float() if x.is_floating_point() else x for x in inputs)))
        self.theirs = listed(model(*inputs))
        self.tolerance = max(1e-3, 3 * worst_error(self.theirs, self.expected))

        dynamic = [] if args.static else case.dynamic
        self.inputs = export(model, inputs, dynamic, folder)
        self.bytes = sum(x.nbytes for x in inputs + self.theirs)
        hints = {size: x.shape[axis] for x, open_axes in zip(inputs, dynamic) for axis, size in open_axes.items()}
        self.command = ["tenon", "compile", folder / "model.onnx", "-o", folder / "model.tenon", *args.flags.split()]
        self.command += [f"--target={device.partition(':')[0]}" for device in args.devices.split(",")]
        self.command += [f"--hint={size}={n}" for size, n in hints.items()]
        if "cuda" in args.devices and THERE == "cuda":
            self.command.append("--cuda-arch=sm_{}{}".format(*torch.cuda.get_device_capability()))
        start = time.perf_counter()
        output_of(*self.command)
        self.compile_s = time.perf_counter() - start

        if inputs[0].dim() == 4 and inputs[0].shape[1] == 3 and inputs[0].dtype == torch.float16:
            model = model.to(memory_format=torch.channels_last)
            inputs = [inputs[0].contiguous(memory_format=torch.channels_last)]
        self.peers: dict[str, Callable[[], object]] = {"eager": lambda: model(*inputs)}
        if args.compile:
            compiled = torch.compile(model)
            compiled(*inputs)
            self.peers["compiled"] = lambda: compiled(*inputs)

    def time_peers(self) -> dict[str, float]:
        torch.backends.cudnn.benchmark = True
        times = {name: median_ms(call) for name, call in self.peers.items()}
        if THERE == "cuda":
            times |= {f"{name}+graph": median_ms(captured(call)) for name, call in self.peers.items()}
        return times

    def tune(self, device: str) -> None:
        output_of(*self.command, "--tune", f"--device={device}", *(f"--input={path}" for path in self.inputs))

    def time_tenon(self, device: str) -> dict[str, float]:
        result: dict[str, float] = json.loads(
            output_of("resident", self.folder / "model.tenon", device, self.folder, *self.inputs)
        )
        got = [np.fromfile(self.folder / f"output_{i}.bin", x.cpu().numpy().dtype) for i, x in enumerate(self.theirs)]
        result["error"] = worst_error([torch.from_numpy(x) for x in got], self.expected)
        if not result["error"] <= self.tolerance:
            raise RuntimeError(f"wrong result: error {result['error']:.1e}, tolerance {self.tolerance:.1e}")
        return result

    def profile(self, device: str) -> str:
        inputs = [f"--input={path}" for path in self.inputs]
        module = self.folder / "model.tenon"
        return output_of("tenon", "bench", module, "--device", device, "--profile", "--duration=0.2s", *inputs)


@torch.no_grad()
def run_case(name: str, args: argparse.Namespace, ready: Any, turn: Any, speed_ups: Any) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(2)
    torch.backends.cudnn.allow_tf32 = False
    with tempfile.TemporaryDirectory() as folder:
        try:
            entry = Entry(name, args, Path(folder))
        except Exception as failure:
            print(f"{name:20} FAILED: {str(failure)[:200]}")
            return
        finally:
            ready.wait(2 * LIMIT_S)
        with turn:
            peers = entry.time_peers()
            for device in args.devices.split(","):
                try:
                    if args.tune:
                        entry.tune(device)
                    ours = entry.time_tenon(device)
                except (RuntimeError, subprocess.TimeoutExpired) as failure:
                    print(f"{name:20} {device:6} FAILED: {str(failure)[:200]}")
                    continue
                speed_ups[device, name] = min(peers.values()) / ours["median_ms"]
                print(
                    f"{name:20} {device:6} error {ours['error']:.0e} compile {entry.compile_s:4.1f} s",
                    f"first {ours['first_s']:4.1f} s tenon {ours['median_ms']:8.3f} ms",
                    f"{entry.bytes / ours['median_ms'] / 1e6:5.0f} GB/s speed-up {speed_ups[device, name]:5.2f} |",
                    *(f"{form} {ms:.3f}" for form, ms in peers.items()),
                )
                if args.profiles:
                    with args.profiles.open("a") as file:
                        file.write(f"## {name} on {device}\n{entry.profile(device)}\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="CASE", help="default: those in USUAL")
    parser.add_argument("--cases", default="cases", help="the Python module that holds CASES and USUAL")
    parser.add_argument("--devices", default="cuda", help="such as cuda,vulkan")
    parser.add_argument("--flags", default="", help="more flags for tenon compile")
    parser.add_argument("--tune", action="store_true", help="tune each case on each device before timing it")
    parser.add_argument("--static", action="store_true", help="export with fixed sizes")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile, which takes minutes more")
    parser.add_argument("--profiles", type=Path, help="a file for each case's tenon bench --profile")
    args = parser.parse_args()
    cases = importlib.import_module(args.cases)
    names = args.names or cases.USUAL
    if unknown := set(names) - set(cases.CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}: the cases are {', '.join(cases.CASES)}")

    context = multiprocessing.get_context("spawn")
    speed_ups = context.Manager().dict()
    shared = (context.Barrier(len(names)), context.Lock(), speed_ups)
    workers = [context.Process(target=run_case, args=(name, args, *shared)) for name in names]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    for device in args.devices.split(","):
        ratios = [ratio for (where, _), ratio in speed_ups.items() if where == device]
        figures = f"; speed-up: geomean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}" if ratios else ""
        print(f"{device}: {len(ratios)} of {len(names)} right{figures}")
    return 0 if len(speed_ups) == len(names) * len(args.devices.split(",")) else 1


if __name__ == "__main__":
    sys.exit(main())
