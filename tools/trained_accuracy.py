"""Measures how often a lower precision changes the answers of two trained models, on inputs that it was not calibrated on.

    trained_accuracy.py magika MODEL.onnx FOLDER...     the type of 500 files, drawn evenly from the extensions in the folders
    trained_accuracy.py ocr MODEL.onnx FONT_FOLDER      the text that PP-OCR's recogniser reads in 200 rendered lines

It needs tenon on the PATH, NumPy, and for ocr Pillow.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
CALIBRATION = 32
WORDS = """invoice total amount due order number street avenue London Paris Berlin quantity price customer account balance
payment received thank you please retain this receipt delivery address telephone the of and for with from crates oak timber
shipping date January March October reference subtotal discount warranty serial model Exit Platform departure arrival gate
seat"""


def files(folders: list[Path], count: int, rng: random.Random) -> list[Array]:
    """Magika's features: the first and the last 1,024 bytes, padded with 256."""
    by_extension = defaultdict(list)
    for path in sorted(p for folder in folders for p in folder.rglob("*") if p.is_file() and 64 < p.stat().st_size < 1 << 22):
        by_extension[path.suffix].append(path)
    groups = [rng.sample(paths, len(paths)) for paths in by_extension.values() if len(paths) >= 8]
    chosen = [group[i] for i in range(count) for group in groups if i < len(group)][:count]
    features = []
    for path in rng.sample(chosen, len(chosen)):
        data = path.read_bytes()
        head, tail = list(data[:4096].lstrip()[:1024]), list(data[-4096:].rstrip()[-1024:])
        features.append(np.array([head + [256] * (2048 - len(head) - len(tail)) + tail], np.int32))
    return features


def lines(folders: list[Path], count: int, rng: random.Random) -> list[Array]:
    from PIL import Image, ImageDraw, ImageFont

    fonts, images = sorted(p for folder in folders for p in folder.rglob("*.ttf")), []
    for _ in range(count):
        font = ImageFont.truetype(rng.choice(fonts), rng.randint(24, 32))
        words = [rng.choice(WORDS.split()) if rng.random() < 0.75 else str(rng.randrange(10000)) for _ in range(6)]
        while font.getlength(" ".join(words)) > 432:
            words.pop()
        image = Image.new("RGB", (448, 48), tuple(rng.randint(200, 255) for _ in "rgb"))
        ImageDraw.Draw(image).text((8, 6), " ".join(words), tuple(rng.randint(0, 80) for _ in "rgb"), font)
        images.append((np.asarray(image, np.float32) / 127.5 - 1).transpose(2, 0, 1)[None])
    return images


def answer(scores: Array) -> list[int]:
    """The top class, or for a sequence the text that greedy CTC decoding gives."""
    best = np.atleast_1d(scores.argmax(-1))
    return [int(c) for i, c in enumerate(best) if scores.ndim == 1 or (c != 0 and (i == 0 or c != best[i - 1]))]


def tenon(*words: object) -> str:
    return subprocess.run(["tenon", *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["magika", "ocr"])
    parser.add_argument("model", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--flags", action="append", help="for tenon compile, once for each row (default: --precision int8)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    draw, count = {"magika": (files, 500), "ocr": (lines, 200)}[args.kind]
    inputs = draw(args.folders, CALIBRATION + count, random.Random(args.seed))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "samples").mkdir()
        for i, x in enumerate(inputs[:CALIBRATION]):
            np.savez(scratch / f"samples/{i}.npz", x)
        module, wanted = scratch / "model.tenon", None
        for flags in ["", *(args.flags or ["--precision int8"])]:
            samples = ["--calibrate", scratch / "samples"] if flags else []
            print(tenon("compile", args.model, "-o", module, "--cpu=host", *flags.split(), *samples), end="")
            answers: list[list[int]] = []
            for start in range(CALIBRATION, len(inputs), 20):
                np.save(scratch / "batch.npy", np.concatenate(inputs[start : start + 20]))
                tenon("run", module, "--input", scratch / "batch.npy", "--output-dir", scratch)
                answers += map(answer, np.load(scratch / "output_0.npy"))
            wanted = wanted or answers
            same = sum(a == b for a, b in zip(answers, wanted, strict=True))
            ms = json.loads(tenon("bench", module, "--input", scratch / "samples/0.npz", "--threads=1", "--json"))["median_ms"]
            size = module.stat().st_size / 1e6
            print(f"{flags or 'f32'}: {same} of {len(wanted)} as in f32, {ms:.2f} ms, {size:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
