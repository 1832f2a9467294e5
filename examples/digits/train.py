"""Trains the digit reader on digits that it draws itself, and writes digits.onnx and samples/ beside this file.

It needs PyTorch, onnx, NumPy and Pillow, and about a minute of one core.
"""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import nn

HERE = Path(__file__).parent
CANVAS = 96  # pixels a side, as drawn
SIDE, BOX = 28, 20  # the model sees the ink scaled to fit BOX, in the middle of SIDE; main.go does the same

Stroke = list[tuple[float, float]]


def arc(x: float, y: float, width: float, height: float, start: float, end: float) -> Stroke:
    """Part of an ellipse about (x, y). Angles are degrees, clockwise from three o'clock."""
    angles = [math.radians(start + (end - start) * step / 16) for step in range(17)]
    return [(x + width * math.cos(a), y + height * math.sin(a)) for a in angles]


# Each digit's ways of being written, as pen strokes in a unit square whose y runs down.
STYLES: list[list[list[Stroke]]] = [
    [[arc(0.5, 0.5, 0.3, 0.5, 0, 360)], [arc(0.5, 0.5, 0.38, 0.5, -70, -415)]],
    [
        [[(0.5, 0), (0.5, 1)]],
        [[(0.28, 0.25), (0.55, 0), (0.55, 1)]],
        [[(0.28, 0.12), (0.5, 0), (0.5, 1)], [(0.25, 1), (0.75, 1)]],
    ],
    [[[*arc(0.5, 0.26, 0.28, 0.26, 195, 395), (0.2, 1), (0.82, 1)]]],
    [
        [arc(0.47, 0.24, 0.27, 0.24, 205, 450), arc(0.47, 0.74, 0.31, 0.26, -90, 155)],
        [[(0.2, 0), (0.75, 0), *arc(0.46, 0.7, 0.32, 0.3, -95, 150)]],
    ],
    [[[(0.68, 1), (0.68, 0), (0.14, 0.7), (0.88, 0.7)]], [[(0.28, 0), (0.18, 0.58), (0.85, 0.58)], [(0.7, 0.1), (0.68, 1)]]],
    [[[(0.78, 0), (0.28, 0), *arc(0.47, 0.68, 0.32, 0.32, -135, 145)]]],
    [
        [arc(0.6, 0.62, 0.4, 0.62, -70, -185), arc(0.5, 0.7, 0.3, 0.3, 0, 360)],
        [[(0.62, 0), (0.26, 0.6)], arc(0.5, 0.74, 0.28, 0.26, 0, 360)],
    ],
    [[[(0.18, 0), (0.82, 0), (0.4, 1)]], [[(0.18, 0), (0.82, 0), (0.42, 1)], [(0.35, 0.52), (0.85, 0.52)]]],
    [[arc(0.5, 0.23, 0.25, 0.23, 0, 360), arc(0.5, 0.73, 0.3, 0.27, 0, 360)]],
    [
        [arc(0.5, 0.3, 0.3, 0.3, 0, 360), arc(0.4, 0.38, 0.4, 0.62, -5, 110)],
        [arc(0.48, 0.25, 0.27, 0.25, 0, 360), [(0.76, 0.15), (0.68, 1)]],
    ],
]


def draw(digit: int, rng: np.random.Generator) -> Image.Image:
    """One digit in white on black: slanted, turned and warped at random, with a pen of any width."""
    turn, slant, width = rng.normal(0, 0.1), rng.normal(0, 0.15), rng.uniform(0.7, 1.25)
    linear = np.array([[width, slant - turn], [turn, 1]])
    waves, phases, pen = rng.normal(0, 3, (2, 2)), rng.uniform(0, 2 * math.pi, 2), int(rng.integers(3, 12))
    image = Image.new("L", (CANVAS, CANVAS))
    canvas = ImageDraw.Draw(image)
    for stroke in STYLES[digit][rng.integers(len(STYLES[digit]))]:
        points = np.array(stroke) - 0.5 + rng.normal(0, 0.015, 2)
        points = (points + 0.05 * np.sin(points @ waves + phases)) @ linear.T
        canvas.line([(x, y) for x, y in (0.58 * points + 0.5) * CANVAS], fill=255, width=pen, joint="curve")
    return image


def normalise(image: Image.Image) -> NDArray[np.float32]:
    ink = image.crop(image.getbbox())
    width, height = (max(1, round(size * BOX / max(ink.size))) for size in ink.size)
    framed = Image.new("L", (SIDE, SIDE))
    framed.paste(ink.resize((width, height), Image.Resampling.BOX), ((SIDE - width) // 2, (SIDE - height) // 2))
    return (np.asarray(framed)[None] / 255).astype(np.float32)


def examples(count: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    digits = [i % 10 for i in range(count)]
    return torch.from_numpy(np.stack([normalise(draw(digit, rng)) for digit in digits])), torch.tensor(digits)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.25), nn.Linear(32 * 6 * 6, 10)),
    )
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(600):
        images, digits = examples(50, rng)
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(images), digits))
        optimiser.step()

    model.append(nn.Softmax(1)).eval()
    images, digits = examples(2000, rng)
    print(f"right on {(model(images).argmax(1) == digits).float().mean():.1%} of 2000 new drawings")
    torch.onnx.export(
        model,
        (images[:1],),
        HERE / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        dynamo=False,
    )
    for digit in range(10):
        draw(digit, rng).point(lambda level: 255 - level).save(HERE / f"samples/{digit}.png")


if __name__ == "__main__":
    main()
