"""The kit's own cases, in PyTorch. Run as a script, it times them eagerly on the GPU and prints the times as JSON.

cases.py [NAME ...]
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Case = tuple[nn.Module, list[Tensor]]
CASES: dict[str, Callable[[], Case]] = {}


def case(make: Callable[[], Case]) -> Callable[[], Case]:
    CASES[make.__name__] = make
    return make


class Function(nn.Module):
    def __init__(self, call: Callable[..., Any]) -> None:
        super().__init__()
        self.call = call

    def forward(self, *args: Tensor) -> Any:
        return self.call(*args)


def noise(*shape: int) -> Tensor:
    return torch.empty(shape).uniform_(-1, 1)


@case
def matmul_f32() -> Case:
    return Function(torch.matmul), [noise(4096, 4096), noise(4096, 4096)]


@case
def matmul_f16() -> Case:
    return Function(torch.matmul), [noise(4096, 4096).half(), noise(4096, 4096).half()]


@case
def add() -> Case:
    return Function(torch.add), [noise(8192, 4096), noise(8192, 4096)]


@case
def transpose() -> Case:
    return Function(lambda x: x.t().contiguous()), [noise(8192, 4096)]


@case
def sum_rows() -> Case:
    return Function(lambda x: x.sum(1)), [noise(16384, 4096)]


@case
def sum_columns() -> Case:
    return Function(lambda x: x.sum(0)), [noise(16384, 4096)]


@case
def sum_all() -> Case:
    return Function(torch.sum), [torch.rand(16384, 4096)]


@case
def softmax() -> Case:
    return nn.Softmax(1), [noise(8192, 4096)]


@case
def layer_norm() -> Case:
    return nn.LayerNorm(4096), [noise(8192, 4096)]


@case
def prefix_sum() -> Case:
    return Function(lambda x: x.cumsum(1)), [noise(1024, 8192)]


@case
def top_k() -> Case:
    return Function(lambda x: x.topk(50).values), [noise(16, 32768)]


@case
def black_scholes() -> Case:
    def cdf(x: Tensor) -> Tensor:
        return 0.5 + 0.5 * torch.erf(x * 0.5**0.5)

    def price(spot: Tensor, strike: Tensor, years: Tensor) -> Tensor:
        spread = 0.3 * years.sqrt()
        d = ((spot / strike).log() + 0.065 * years) / spread
        return spot * cdf(d) - strike * (-0.02 * years).exp() * cdf(d - spread)

    return Function(price), [1 + noise(1 << 24) / 2 for _ in range(3)]


def causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


@case
def attention_f32() -> Case:
    return Function(causal), [noise(4, 8, 1024, 64) for _ in range(3)]


@case
def attention_f16() -> Case:
    return Function(causal), [noise(4, 8, 1024, 64).half() for _ in range(3)]


@case
def gru() -> Case:
    return nn.GRU(64, 128), [noise(256, 4, 64)]


def vision(name: str) -> Case:
    import torchvision

    model, image = torchvision.models.get_model(name), noise(1, 3, 224, 224)
    with torch.no_grad():  # Untrained batch norms let values vanish or blow up, until they have seen some.
        for _ in range(30):
            model(noise(4, 3, 64, 64))
    return model, [image]


@case
def resnet50() -> Case:
    return vision("resnet50")


@case
def mobilenet_v2() -> Case:
    return vision("mobilenet_v2")


@case
def encoder() -> Case:
    """Six layers of MiniLM's shape, on a batch of sentences."""
    layers = [nn.TransformerEncoderLayer(384, 12, 1536, 0, "gelu", batch_first=True) for _ in range(6)]
    return nn.Sequential(*layers), [noise(8, 128, 384)]


class DecoderLayer(nn.Module):
    def __init__(self, width: int = 576, heads: int = 9, hidden: int = 1536) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.up, self.down = nn.Linear(width, 2 * hidden, bias=False), nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor, keys: Tensor, values: Tensor) -> list[Tensor]:
        def norm(y: Tensor) -> Tensor:
            return y * (y.square().mean(-1, keepdim=True) + 1e-5).rsqrt()

        q, k, v = self.qkv(norm(x)).view(3, 1, self.heads, 1, -1).unbind()
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        x = x + self.out(functional.scaled_dot_product_attention(q, keys, values).view(1, -1))
        gate, up = self.up(norm(x)).chunk(2, -1)
        return [x + self.down(functional.silu(gate) * up), keys, values]


class Decoder(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.layers, self.head = nn.ModuleList(DecoderLayer() for _ in range(layers)), nn.Linear(576, 16384, bias=False)

    def forward(self, x: Tensor, *past: Tensor) -> list[Tensor]:
        cache = []
        for layer, keys, values in zip(self.layers, past[::2], past[1::2]):
            x, *grown = layer(x, keys, values)
            cache += grown
        return [self.head(x), *cache]


@case
def decoder() -> Case:
    """One token after 255, with a key/value cache."""
    return Decoder(8), [noise(1, 576), *(noise(1, 9, 255, 64) for _ in range(16))]


@torch.inference_mode()
def median_ms(model: nn.Module, inputs: list[Tensor]) -> float:
    """Times calls as the kit times Tenon's: tensors on the device, and a wait at the end of each."""
    times: list[float] = []
    for seconds in (0.2, 0.5):  # to warm up, and then to measure
        times, end = [], time.perf_counter() + seconds
        while len(times) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            model(*inputs)
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main(names: list[str]) -> None:
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    torch.backends.cudnn.allow_tf32 = False  # Like Tenon, and like PyTorch's own products, keep f32's precision.
    torch.backends.cudnn.benchmark = True
    print(f"the peer is eager PyTorch {torch.__version__} on {torch.cuda.get_device_name()}", file=sys.stderr)
    times = {}
    for name in [name for name in CASES if name in names or not names]:
        try:
            model, inputs = CASES[name]()
        except ImportError as missing:
            print(f"{name} has no peer: {missing}", file=sys.stderr)
            continue
        times[name] = median_ms(model.eval().cuda(), [x.cuda() for x in inputs])
    print(json.dumps(times))


if __name__ == "__main__":
    main(sys.argv[1:])
