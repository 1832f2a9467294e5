"""Writes model.mlir: a small classifier, with one function to initialise it and one to train it for a step."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, ShapeDtypeStruct, export
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

LAYERS = [(2, 32), (32, 32), (32, 2)]


def init(seed: Array) -> list[Array]:
    """Returns a count of steps, and then each layer's weights, whose last row is its bias."""
    keys = jax.random.split(jax.random.key(seed), len(LAYERS))
    return [jnp.int32(0), *(jax.random.normal(key, (m + 1, n)) / m**0.5 for key, (m, n) in zip(keys, LAYERS))]


def step(points: Array, labels: Array, count: Array, *weights: Array) -> list[Array]:
    """Takes a batch and the state that init or an earlier step returned, and returns the next state."""

    def loss(weights: tuple[Array, ...]) -> tuple[Array, Array]:
        x = points
        for w in weights[:-1]:
            x = jnp.tanh(x @ w[:-1] + w[-1])
        scores = jax.nn.log_softmax(x @ weights[-1][:-1] + weights[-1][-1])
        return -(scores * jax.nn.one_hot(labels, 2)).sum(1).mean(), (scores.argmax(1) == labels).mean()

    (value, accuracy), gradients = jax.value_and_grad(loss, has_aux=True)(weights)
    jax.ffi.ffi_call("log", (), has_side_effect=True)(count + 1, value, accuracy)  # Go supplies this function.
    return [count + 1, *(w - 0.1 * g for w, g in zip(weights, gradients))]


def exported(function: Callable[..., Any], *inputs: ShapeDtypeStruct) -> list[str]:
    """JAX calls every export main, so this renames it, and its helpers, after the function."""
    unchecked = [export.DisabledSafetyCheck.custom_call("log")]
    module = ir.Module.parse(export.export(jax.jit(function), disabled_checks=unchecked)(*inputs).mlir_module())
    for op in module.body.operations:
        old = op.name.value
        new = function.__name__ if old == "main" else f"{function.__name__}.{old}"
        ir.SymbolTable.replace_all_symbol_uses(old, new, module.operation)
        ir.SymbolTable.set_symbol_name(op, new)
    return [str(op) for op in module.body.operations]


if __name__ == "__main__":
    (batch,) = export.symbolic_shape("batch")
    seed = ShapeDtypeStruct((), "uint32")
    data = ShapeDtypeStruct((batch, 2), "float32"), ShapeDtypeStruct((batch,), "int32")
    with make_ir_context():
        functions = exported(init, seed) + exported(step, *data, *jax.eval_shape(init, seed))
    Path(__file__).with_name("model.mlir").write_text("\n".join(functions) + "\n")
