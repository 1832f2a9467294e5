"""Races 4-bit language models against ONNX Runtime, in tokens a second.

    qwen    Qwen3-0.6B's shape: GroupQueryAttention with heads of 128, f16 activations, blocks of 128 with zero points
    concat  SmolLM2-360M's shape, traced from transformers: attention is spelled out, and the caches grow by Concat

The weights are random. `prompt` is the first chunk of tokens and `decode` the 32 after it; the late ones follow the last
chunk. Tenon runs through a State. ONNX Runtime keeps its caches as OrtValues, and updates them in place where the
operator allows that. Both sides get the same file, which gives only the last token's logits. The exit status is 1 if
their logits disagree. It needs torch, transformers, onnx, onnxscript and onnxruntime.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
from compare import ROOT, Failure, command, in_new_process

STEPS = 32
TOLERANCE = 5e-2  # Engines round activations to 8 bits in different ways.


def write_model(name: str, path: Path) -> None:
    import export_decoders
    import torch
    import transformers

    if name == "qwen":
        export_decoders.Qwen().write(path)
    else:
        config = transformers.LlamaConfig(
            vocab_size=49152, hidden_size=960, intermediate_size=2560, num_hidden_layers=32,
            num_attention_heads=15, num_key_value_heads=5, initializer_range=0.01, attn_implementation="eager",
        )  # fmt: skip
        torch.manual_seed(0)
        export_decoders.export_with_concat(transformers.LlamaForCausalLM(config), path)
        export_decoders.quantize_to_four_bits(path)
    export_decoders.keep_last_logits(path)


class Sequence:
    """Feeds ONNX Runtime the same made-up tokens as tools/decode does."""

    def __init__(self, session: ort.InferenceSession, capacity: int) -> None:
        """With a capacity of 0, each call makes new caches."""
        self.session, self.in_place, self.filled = session, capacity > 0, 0
        self.caches = {}
        for x in session.get_inputs():
            if x.name.startswith("past"):
                zeros = np.zeros((1, x.shape[1], capacity, x.shape[3]), np.float16 if "float16" in x.type else np.float32)
                self.caches[x.name] = ort.OrtValue.ortvalue_from_numpy(zeros)

    def step(self, tokens: int) -> float:
        positions = np.arange(self.filled, self.filled + tokens)[None]
        self.filled += tokens
        mask = np.ones((1, self.filled), np.int64)
        values = {"input_ids": positions * 7919 % 1000, "position_ids": positions, "attention_mask": mask}
        binding = self.session.io_binding()
        binding.bind_output("logits")
        for x in self.session.get_inputs():
            if x.name in values:
                binding.bind_cpu_input(x.name, values[x.name])
                continue
            binding.bind_ortvalue_input(x.name, self.caches[x.name])
            present = x.name.replace("past_key_values", "present")
            if self.in_place:
                binding.bind_ortvalue_output(present, self.caches[x.name])
            else:
                binding.bind_output(present)
        start = time.perf_counter()
        self.session.run_with_iobinding(binding)
        seconds = time.perf_counter() - start
        logits, *caches = binding.get_outputs()
        self.logits = logits.numpy().ravel().copy()
        if not self.in_place:
            self.caches = dict(zip(self.caches, caches))
        return tokens / seconds

    def decode(self) -> float:
        return statistics.median(self.step(1) for _ in range(STEPS))


def onnx_runtime(model: Path, in_place: bool, options: argparse.Namespace) -> tuple[dict[str, float], np.ndarray]:
    settings = ort.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = options.threads, 3
    session = ort.InferenceSession(str(model), settings, providers=["CPUExecutionProvider"])
    capacity = in_place * (options.chunks * options.chunk + 2 * STEPS)
    Sequence(session, capacity).step(8)  # to warm up
    sequence = Sequence(session, capacity)
    rates = {"prompt": sequence.step(options.chunk), "decode": sequence.decode()}
    late = [sequence.step(options.chunk) for _ in range(options.chunks - 1)]
    return rates | {"late prompt": late[-1], "late decode": sequence.decode()}, sequence.logits


def race(name: str, options: argparse.Namespace, work: Path) -> bool:
    model, module, logits = options.models / f"{name}.onnx", work / "model.tenon", work / "logits"
    if not model.exists():
        options.models.mkdir(parents=True, exist_ok=True)
        write_model(name, model.with_stem("unfinished"))
        model.with_stem("unfinished").rename(model)
    start = time.perf_counter()
    command("tenon", "compile", model, "--cpu", options.cpu, "-o", module)
    print(f"{name}, with --threads {options.threads}: compiled in {time.perf_counter() - start:.1f} s", flush=True)
    flags = [f"-{flag}={getattr(options, flag)}" for flag in ("threads", "chunk", "chunks")]
    rounds = []
    for _ in range(options.rounds):
        ours = json.loads(command("decode", *flags, f"-steps={STEPS}", f"-logits={logits}", module))
        theirs, expected = in_new_process(onnx_runtime, model, name == "qwen", options)
        rounds.append((ours, theirs))
    for figure in theirs:
        tenon, peer = (statistics.median(side[figure] for side in sides) for sides in zip(*rounds))
        print(f"  {figure:12} Tenon {tenon:7.1f}  ONNX Runtime {peer:7.1f}  speed-up {tenon / peer:.2f}")
    got, want = np.fromfile(logits, expected.dtype).astype(np.float64), expected.astype(np.float64)
    error = float(np.linalg.norm(got - want) / np.linalg.norm(want))
    print(f"  the last logits {'agree' if error <= TOLERANCE else 'DISAGREE'}: they differ by {error:.0e} of their norm")
    return error <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("names", nargs="*", metavar="qwen|concat", help="(default: both)")
    add("--threads", type=int, default=2, metavar="N", help="for each side (default: 2)")
    add("--chunk", type=int, default=512, metavar="N", help="the tokens of each call that reads the prompt (default: 512)")
    add("--chunks", type=int, default=4, metavar="N", help="how many such calls there are (default: 4)")
    add("--rounds", type=int, default=1, help="(default: 1)")
    add("--cpu", default="host", help="for tenon compile (default: host)")
    add("--models", type=Path, default=ROOT / "build/decoders", metavar="DIR", help="keeps them (default: build/decoders)")
    options = parser.parse_args()
    if set(options.names) - {"qwen", "concat"} or min(options.threads, options.chunk, options.chunks - 1, options.rounds) < 1:
        parser.error("the models are qwen and concat, --chunks must be at least 2, and the other numbers positive")
    if subprocess.run(["go", "build", "-o", "bin/", "./cmd/tenon", "./tools/decode"], cwd=ROOT).returncode:
        return 1
    try:
        with tempfile.TemporaryDirectory() as work:
            agreed = [race(name, options, Path(work)) for name in options.names or ("qwen", "concat")]
    except Failure as failure:
        print(failure, file=sys.stderr)
        return 1
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
