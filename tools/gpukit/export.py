"""Writes the race's cases as ONNX models with their inputs, a folder each, for the checks that need no GPU."""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path
from typing import Any

import cases
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


def prepare(case: cases.Case, name: str, device: str) -> tuple[nn.Module, list[Tensor]]:
    """Returns the model and its inputs on a device, in the type that the case's name asks for."""
    dtype = torch.float16 if name.endswith("_f16") else torch.float32
    return case.model.eval().to(device, dtype), [x.to(device, dtype if x.is_floating_point() else x.dtype) for x in case.inputs]


def export(model: nn.Module, inputs: list[Tensor], dynamic: list[dict[int, str]], folder: Path) -> list[Path]:
    """Writes model.onnx, and returns the files of its inputs."""
    names, files = [f"x{i}" for i in range(len(inputs))], [folder / f"input_{i}.npy" for i in range(len(inputs))]
    source, axes = str(folder / "model.onnx"), dict(zip(names, dynamic))
    few = tuple(x[:2] if axes.get(name, {}).get(0) == "batch" else x for name, x in zip(names, inputs))  # to trace sooner
    torch.backends.mha.set_fastpath_enabled(False)  # It cannot be exported.
    torch.onnx.export(model, few, source, input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False)
    torch.backends.mha.set_fastpath_enabled(True)
    for file, x in zip(files, inputs):
        np.save(file, x.cpu().numpy())
    return files


class SkipProducts(TorchDispatchMode):
    """Gives zeros for matrix products. A trace needs only their shapes, and a CPU takes very long over them in f16."""

    PRODUCTS = ("mm", "addmm", "bmm", "_scaled_dot_product_flash_attention_for_cpu")

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.overloadpacket.__name__ not in self.PRODUCTS:
            return op(*args, **kwargs or {})
        args, kwargs = tree_map_only(Tensor, lambda x: x.to("meta"), (args, kwargs or {}))
        return tree_map_only(Tensor, lambda x: torch.zeros_like(x, device="cpu"), op(*args, **kwargs))


def without_products(model: nn.Module, *inputs: Tensor) -> Any:
    with SkipProducts():
        return model(*inputs)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="CASE", default=cases.USUAL, help="default: the race's usual ones")
    args = parser.parse_args()
    if unknown := set(args.names) - set(cases.CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}: the cases are {', '.join(cases.CASES)}")
    warnings.simplefilter("ignore")
    for name in args.names:
        torch.manual_seed(0)
        case, folder = cases.CASES[name](), args.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        model, inputs = prepare(case, name, "cpu")
        if not any(isinstance(layer, nn.Conv2d) for layer in model.modules()):  # A dispatch mode hides those from the tracer.
            model = cases.Function(without_products, model)
        export(model, inputs, case.dynamic, folder)
        print(folder, flush=True)


if __name__ == "__main__":
    main()
