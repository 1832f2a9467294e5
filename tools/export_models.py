"""Exports small models of many architectures, with ONNX Runtime's outputs at two sizes of input.

    export_models.py FOLDER [NAME ...]

Each becomes a folder in the layout of ONNX's backend tests, for check_models.py. The weights are seeded random
numbers. It needs torch, torchvision, transformers, onnx, onnxscript and onnxruntime.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torchvision
import transformers
from check_models import record
from torch import Tensor, nn
from torch.nn import functional


@dataclass
class Model:
    module: nn.Module
    inputs: Callable[[bool], list[Tensor]]  # at the size to export with, or at another
    dynamo: bool = False  # which of PyTorch's exporters
    opset: int = 18


class Wrapped(nn.Module):
    def __init__(self, inner: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.inner, self.call = inner, call

    def forward(self, *args: Tensor) -> Any:
        return self.call(self.inner, *args)


def images(first: tuple[int, int, int], second: tuple[int, int, int]) -> Callable[[bool], list[Tensor]]:
    def make(other: bool) -> list[Tensor]:
        batch, height, width = second if other else first
        return [torch.rand(batch, 3, height, width)]

    return make


def tokens(other: bool) -> list[Tensor]:
    ids = torch.randint(3, 100, (3, 21) if other else (2, 9))
    mask = torch.ones_like(ids)
    mask[-1, -3:] = 0
    return [ids, mask]


def calibrated(module: nn.Module, x: Tensor) -> nn.Module:
    """Takes batch statistics from one input, since with the untrained ones activations vanish."""
    module.eval()
    for norm in module.modules():
        if isinstance(norm, (nn.BatchNorm1d, nn.BatchNorm2d)):
            norm.momentum = 1.0
            norm.train()
    with torch.no_grad():
        module(x)
    return module.eval()


def classifier(module: nn.Module, dynamo: bool) -> Model:
    return Model(calibrated(module, torch.rand(8, 3, 64, 64)), images((2, 64, 64), (3, 96, 80)), dynamo)


def efficientnet() -> Model:
    return classifier(torchvision.models.efficientnet_b0(num_classes=10), dynamo=False)


def shufflenet() -> Model:
    return classifier(torchvision.models.shufflenet_v2_x0_5(num_classes=10), dynamo=True)


def squeezenet() -> Model:
    module = torchvision.models.squeezenet1_1(num_classes=10)
    for name, parameter in module.named_parameters():
        if name.endswith("bias"):  # The exporter merges equal ones, and then the quantiser cannot find them.
            nn.init.normal_(parameter, std=0.1)
    return classifier(module, dynamo=False)


def convnext() -> Model:
    stage = torchvision.models.convnext.CNBlockConfig
    module = torchvision.models.ConvNeXt([stage(16, 32, 1), stage(32, None, 2)], layer_scale=0.5, num_classes=10)
    return classifier(module, dynamo=True)


def swin() -> Model:
    module = torchvision.models.SwinTransformer([4, 4], 16, [2, 2], [2, 4], [4, 4], num_classes=10)
    return Model(module, images((2, 48, 48), (3, 48, 48)))


def lraspp() -> Model:
    module = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=4)
    return classifier(Wrapped(module, lambda m, x: m(x)["out"]), dynamo=False)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.SiLU())
        self.middle = nn.Sequential(
            nn.AvgPool2d(2), nn.Conv2d(8, 16, 3, padding=2, dilation=2), nn.InstanceNorm2d(16, affine=True), nn.PReLU(16),
            nn.ConvTranspose2d(16, 8, 3, stride=2, padding=1, output_padding=1), nn.Mish(),
        )  # fmt: skip
        self.up = nn.Sequential(nn.Conv2d(16, 12, 1), nn.PixelShuffle(2), nn.Upsample(scale_factor=1.5, mode="bicubic"))

    def forward(self, x: Tensor) -> Any:
        skip = self.down(x)
        return self.up(torch.cat([skip, self.middle(skip)], 1))


def unet() -> Model:
    return Model(UNet(), images((2, 16, 20), (3, 34, 26)), dynamo=True)


def spatial_transformer() -> Model:
    def warp(locate: nn.Module, x: Tensor) -> Tensor:
        theta = locate(x).view(-1, 2, 3) + torch.eye(2, 3)
        return functional.grid_sample(x, functional.affine_grid(theta, list(x.shape), False), align_corners=False)

    locate = nn.Sequential(nn.Conv2d(3, 8, 3), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 6))
    return Model(Wrapped(locate, warp), images((2, 16, 20), (3, 25, 18)), opset=20)


def pyramid() -> Any:
    stages = [nn.Sequential(nn.Conv2d(c, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU()) for c in (3, 16, 16, 16)]
    body = calibrated(nn.Sequential(*stages), torch.rand(4, 3, 64, 64))
    return torchvision.models.detection.backbone_utils.BackboneWithFPN(body, {"2": "0", "3": "1"}, [16, 16], 16)


def anchors() -> Any:
    return torchvision.models.detection.anchor_utils.AnchorGenerator(((16,), (32,), (64,)), ((0.5, 1.0, 2.0),) * 3)


def detector(module: nn.Module) -> Model:
    for layer in module.modules():  # The default weights of the heads give every box nearly the same score.
        if isinstance(layer, (nn.Conv2d, nn.Linear)):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return Model(Wrapped(module, lambda m, x: tuple(m([x[0]])[0].values())), images((1, 64, 80), (1, 90, 70)), opset=17)


def mask_rcnn() -> Model:
    pool = torchvision.ops.MultiScaleRoIAlign
    return detector(torchvision.models.detection.MaskRCNN(
        pyramid(), 3, min_size=64, max_size=96, rpn_anchor_generator=anchors(), rpn_post_nms_top_n_test=20,
        box_roi_pool=pool(["0", "1"], 3, 2), mask_roi_pool=pool(["0", "1"], 4, 2), box_detections_per_img=5,
    ))  # fmt: skip


def retinanet() -> Model:
    return detector(torchvision.models.detection.RetinaNet(
        pyramid(), 3, min_size=64, max_size=96, anchor_generator=anchors(), score_thresh=0.01, detections_per_img=10,
    ))  # fmt: skip


SMALL: dict[str, Any] = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
TEXT: dict[str, Any] = {**SMALL, "vocab_size": 100, "initializer_range": 0.1}


def yolos() -> Model:
    config = transformers.YolosConfig(**SMALL, image_size=[32, 48], patch_size=8, num_detection_tokens=5)
    module = Wrapped(transformers.YolosForObjectDetection(config), lambda m, x: m(x, return_dict=False)[:2])
    return Model(module, images((2, 40, 56), (3, 64, 32)), dynamo=True)


def text(module: nn.Module, dynamo: bool) -> Model:
    return Model(Wrapped(module, lambda m, ids, mask: m(input_ids=ids, attention_mask=mask)[0]), tokens, dynamo)


def gpt2() -> Model:
    config = transformers.GPT2Config(vocab_size=100, n_embd=32, n_layer=2, n_head=4, use_cache=False)
    return text(transformers.GPT2LMHeadModel(config), dynamo=True)


def qwen3() -> Model:
    config = transformers.Qwen3Config(**TEXT, num_key_value_heads=2, head_dim=8, use_cache=False)
    return text(transformers.Qwen3ForCausalLM(config), dynamo=True)


def deberta() -> Model:
    config = transformers.DebertaV2Config(**TEXT, relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"])
    return text(transformers.DebertaV2Model(config), dynamo=False)


def t5() -> Model:
    config = transformers.T5Config(vocab_size=100, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4, use_cache=False)
    module = Wrapped(transformers.T5Model(config), lambda m, ids, mask: m(ids, mask, decoder_input_ids=ids[:, 2:])[0])
    return Model(module, tokens, dynamo=True)


def bert() -> Model:
    def encode(m: nn.Module, ids: Tensor, mask: Tensor) -> Any:
        return m(input_ids=ids, attention_mask=(1.0 - mask[:, None, None, :].float()) * -10000.0)[0]

    config = transformers.BertConfig(**TEXT, attn_implementation="eager")
    return Model(Wrapped(transformers.BertModel(config), encode), tokens, opset=17)


def sound(other: bool) -> list[Tensor]:
    return [torch.randn((3, 2345) if other else (2, 1600))]


def wav2vec2() -> Model:
    config = transformers.Wav2Vec2Config(
        **TEXT, conv_dim=(16, 16, 16), conv_stride=(5, 4, 2), conv_kernel=(10, 8, 3), num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
    )  # fmt: skip
    return Model(Wrapped(transformers.Wav2Vec2ForCTC(config), lambda m, x: m(x).logits), sound)


def whisper() -> Model:
    config = transformers.WhisperConfig(
        vocab_size=100, num_mel_bins=16, d_model=32, encoder_layers=2, decoder_layers=2, encoder_attention_heads=4,
        decoder_attention_heads=4, encoder_ffn_dim=64, decoder_ffn_dim=64, max_source_positions=20, pad_token_id=0,
        bos_token_id=1, eos_token_id=2, decoder_start_token_id=1, use_cache=False,
    )  # fmt: skip
    module = Wrapped(transformers.WhisperModel(config), lambda m, mel, ids: m(mel, decoder_input_ids=ids)[0])
    return Model(module, lambda other: [torch.randn(3 if other else 2, 16, 40), tokens(other)[0]], dynamo=True)


def hifigan() -> Model:
    config = transformers.SpeechT5HifiGanConfig(
        model_in_dim=16, upsample_initial_channel=32, upsample_rates=[4, 2], upsample_kernel_sizes=[8, 4],
        resblock_kernel_sizes=[3, 7], resblock_dilation_sizes=[[1, 3], [1, 3]], initializer_range=0.1,
    )  # fmt: skip
    return Model(transformers.SpeechT5HifiGan(config), lambda other: [torch.randn((3, 17, 16) if other else (2, 9, 16))])


def spectrogram_gru() -> Model:
    def listen(gru: nn.Module, x: Tensor) -> Any:
        spectrum = torch.stft(x, 64, 32, window=torch.hann_window(64), return_complex=False)
        return gru(spectrum.pow(2).sum(-1).add(1).log().transpose(1, 2))

    return Model(Wrapped(nn.GRU(33, 24, 2, batch_first=True), listen), sound, opset=17)


def lstm_tagger() -> Model:
    def tag(m: Any, ids: Tensor, mask: Tensor) -> Any:
        packed = nn.utils.rnn.pack_padded_sequence(m[0](ids), mask.sum(1), batch_first=True, enforce_sorted=False)
        return m[2](nn.utils.rnn.pad_packed_sequence(m[1](packed)[0], batch_first=True)[0]).log_softmax(-1)

    layers = nn.ModuleList([nn.Embedding(100, 16), nn.LSTM(16, 20, 2, bidirectional=True), nn.Linear(40, 7)])
    return Model(Wrapped(layers, tag), tokens, opset=17)


class GreedyDecoder(nn.Module):
    """Scripted, so that its loop and its list reach the ONNX graph."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.mix, self.out = nn.Embedding(100, 16), nn.Linear(32, 16), nn.Linear(16, 100)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        state, token = (self.embed(ids) * mask.unsqueeze(2)).sum(1), ids[:, 0]
        steps: list[Tensor] = []
        while len(steps) < ids.size(1) and bool(state.abs().sum() > 0.1):
            state = torch.tanh(self.mix(torch.cat([state, self.embed(token)], 1)))
            scores = self.out(state)
            token = scores.argmax(1)
            steps.append(scores)
        return torch.stack(steps, 1)


def greedy_decoder() -> Model:
    return Model(torch.jit.script(GreedyDecoder()), tokens, opset=17)


MODELS = [
    efficientnet, shufflenet, squeezenet, convnext, swin, lraspp, unet, spatial_transformer, mask_rcnn, retinanet, yolos,
    gpt2, qwen3, deberta, t5, bert, wav2vec2, whisper, hifigan, spectrogram_gru, lstm_tagger, greedy_decoder,
]  # fmt: skip


def export(model: Model, path: Path) -> list[list[np.ndarray]]:
    first, second = model.inputs(False), model.inputs(True)
    names = [f"input{i}" for i in range(len(first))]
    varying = [[axis for axis in range(a.ndim) if a.shape[axis] != b.shape[axis]] for a, b in zip(first, second, strict=True)]
    options: dict[str, Any] = {"input_names": names, "opset_version": model.opset, "dynamo": model.dynamo}
    if model.dynamo:
        shapes = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in varying)
        options |= {"dynamic_shapes": (shapes,) if isinstance(model.module, Wrapped) else shapes, "verbose": False}
    else:
        options["dynamic_axes"] = {names[i]: {axis: f"size{axis}" for axis in axes} for i, axes in enumerate(varying)}
    with torch.no_grad():
        torch.onnx.export(model.module.eval(), tuple(first), str(path), **options)
    return [[x.numpy() for x in inputs] for inputs in (first, second)]


def variants(name: str, path: Path, inputs: list[list[np.ndarray]]) -> Iterator[tuple[str, onnx.ModelProto]]:
    """Yields what ONNX Runtime's optimiser and quantisers make of a model.

    Weights get seven bits: with eight, the sums in its AVX2 kernels saturate, and its outputs are no oracle.
    """
    import onnxruntime as ort
    from onnxruntime import quantization
    from onnxruntime.transformers import float16, optimizer

    def optimised(source: Path) -> onnx.ModelProto:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = f"{scratch}/optimised.onnx"
        ort.InferenceSession(onnx.load(source).SerializeToString(), options)
        return onnx.load(options.optimized_model_filepath)

    class Samples(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self.feeds = iter([{f"input{i}": x for i, x in enumerate(sample)} for sample in inputs])

        def get_next(self) -> Any:
            return next(self.feeds, None)

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "model.onnx")
        if name in ("bert", "squeezenet", "gpt2"):
            yield "optimised", optimised(path)
        if name == "bert":
            from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

            yield "f16", float16.convert_float_to_float16(onnx.load(path), keep_io_types=True)
            fused = optimizer.optimize_model(str(path), "bert", num_heads=4, hidden_size=32, opt_level=0).model
            yield "fused", fused
            quantization.quantize_dynamic(path, out, reduce_range=True)
            yield "dynamic", optimised(out)
            quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=16, op_types_to_quantize=("MatMul", "Gather"))
            quantizer.process()
            yield "4bit", quantizer.model.model
        if name == "squeezenet":
            for form in quantization.QuantFormat:
                kinds = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
                quantization.quantize_static(path, out, Samples(), quant_format=form, per_channel=True, **kinds)
                yield form.name.lower(), onnx.load(out)


def main(root: Path, names: list[str]) -> None:
    for build in MODELS:
        name = build.__name__
        if names and name not in names:
            continue
        torch.manual_seed(0)
        path = root / name / "model.onnx"
        path.parent.mkdir(parents=True, exist_ok=True)
        inputs = export(build(), path)
        record(path, inputs)
        for suffix, model in variants(name, path, inputs):
            derived = root / f"{name}_{suffix}" / "model.onnx"
            derived.parent.mkdir(exist_ok=True)
            onnx.save(model, derived)
            record(derived, inputs)
        print("wrote", name, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]), sys.argv[2:])
