"""A BERT sentence encoder as an ONNX graph whose matrix products run in 8-bit integers.

ONNX Runtime's own quantiser takes one scale for a whole batch, so a text's vector would depend on
the texts beside it. Here each token has its own scale.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from kblink.kernels.int8 import RUNTIME, WEIGHT_STEPS, ZERO, onnx_model
from kblink.models.encoder.token_states import middle_layers

ARCHITECTURES = ("bert", "roberta", "xlm-roberta")
OFFSET_BIASES = "offset_biases"
"""Optional: each head's bias by a key's offset from the query. Offset 0 is the middle column."""


class Dense(NamedTuple):
    """A layer after the pooling."""

    weight: np.ndarray
    bias: np.ndarray
    has_tanh: bool


def bert_graph(
    weights: dict[str, np.ndarray],
    config: Any,
    pooling: str,
    size: int,
    head: Sequence[Dense] = (),
    *,
    for_pairs: bool = False,
    with_tokens: bool = False,
) -> ModelProto:
    """The graph from unpadded token `ids` to the first `size` of each text's pooled states.

    A graph `for_pairs` of texts also takes `kinds`, which says which text each token is from.
    One `with_tokens` also gives each token's state in the last layer, and in the middle ones.
    """
    graph = _GraphBuilder(weights, config.layer_norm_eps)
    first_position = 0 if config.model_type == "bert" else config.pad_token_id + 1
    layers = [graph.embeddings(first_position, for_pairs)]
    biases = [graph.attention_bias()] if OFFSET_BIASES in weights else []
    for number in range(config.num_hidden_layers):
        name = f"encoder.layer.{number}"
        layers.append(graph.layer(layers[-1], name, config.num_attention_heads, *biases))
    pooled = graph.pooled(layers[-1], pooling)
    for layer in head:
        pooled = graph.dense(pooled, layer)
    if size < (len(head[-1].bias) if head else config.hidden_size):
        pooled = graph.op("Gather", pooled, np.arange(size), axis=1)
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"])
        for name in (["ids", "kinds"] if for_pairs else ["ids"])
    ]
    outputs = [helper.make_tensor_value_info(pooled, TensorProto.FLOAT, ["texts", size])]
    for states in (layers[-1], graph.op("Sum", *middle_layers(layers))) if with_tokens else ():
        shape = ["texts", "tokens", config.hidden_size]
        outputs.append(helper.make_tensor_value_info(states, TensorProto.FLOAT, shape))
    return onnx_model(helper.make_graph(graph.nodes, "bert", inputs, outputs, graph.constants))


class _GraphBuilder:
    def __init__(self, weights: dict[str, np.ndarray], epsilon: float) -> None:
        self._weights, self._epsilon = weights, epsilon
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def embeddings(self, first_position: int, for_pairs: bool) -> str:
        words, positions, kinds = (
            self._weights[f"embeddings.{table}_embeddings.weight"]
            for table in ("word", "position", "token_type")
        )
        halved = self.op("Gather", words.astype(np.float16), "ids")
        found = self.op("Cast", halved, to=TensorProto.FLOAT)
        length = self.op("Shape", "ids", start=1)
        placed = self.op("Slice", positions[first_position:] + kinds[0], np.array([0]), length)
        if for_pairs:
            found = self.op("Add", found, self.op("Gather", kinds - kinds[0], "kinds"))
        return self._layer_norm(self.op("Add", found, placed), "embeddings")

    def attention_bias(self) -> str:
        """What is added to the attention's scores, by head, query and key."""
        biases, length = self._weights[OFFSET_BIASES], self.op("Shape", "ids", start=1)
        keys = self.op("Range", np.int64(0), self.op("Squeeze", length), np.int64(1))
        offsets = self.op("Sub", keys, self.op("Unsqueeze", keys, np.array([1])))
        columns = self.op("Add", offsets, np.int64(biases.shape[1] // 2))
        return self.op("Gather", biases[None], columns, axis=2)

    def layer(self, states: str, name: str, heads: int, *bias: str) -> str:
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        inputs = *self._linear(states, *parts), *bias
        attended = self.op("Attention", *inputs, q_num_heads=heads, kv_num_heads=heads)
        states = self._residual(states, attended, f"{name}.attention.output")
        widened = self.op("Gelu", *self._linear(states, f"{name}.intermediate.dense"))
        return self._residual(states, widened, f"{name}.output")

    def pooled(self, states: str, pooling: str) -> str:
        if pooling == "cls":
            return self.op("Gather", states, np.int64(0), axis=1)
        # A reduction may add in an order that depends on the batch; a running sum cannot.
        return self.op("Gather", self.op("CumSum", states, np.int64(1)), np.int64(-1), axis=1)

    def dense(self, pooled: str, layer: Dense) -> str:
        """In whole numbers too, since a product of floats adds in an order that the batch sets."""
        name = f"head.{len(self.nodes)}"
        self._weights |= {f"{name}.weight": layer.weight, f"{name}.bias": layer.bias}
        (result,) = self._linear(pooled, name)
        return self.op("Tanh", result) if layer.has_tanh else result

    def _residual(self, states: str, change: str, name: str) -> str:
        return self._layer_norm(
            self.op("Add", states, *self._linear(change, f"{name}.dense")), name
        )

    def _layer_norm(self, states: str, name: str) -> str:
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.op("LayerNormalization", states, gain, bias, epsilon=self._epsilon)

    def _linear(self, inputs: str, *names: str) -> list[str]:
        """The outputs of some linear layers that share their inputs."""
        peak = self.op("ReduceMax", self.op("Abs", inputs), np.array([-1]))
        step, zero = np.float32(1 / (ZERO - 1)), np.uint8(ZERO)
        zeros = self.op("Expand", zero, self.op("Shape", peak))
        by_token = {"axis": -1, "block_size": self._weights[f"{names[0]}.weight"].shape[1]}
        rounded = self.op("QuantizeLinear", inputs, self.op("Mul", peak, step), zeros, **by_token)
        outputs = []
        for name in names:
            matrix = self._weights[f"{name}.weight"]
            steps = np.maximum(np.abs(matrix).max(axis=1), 1e-9) / WEIGHT_STEPS
            operands = rounded, np.rint(matrix.T / steps).astype(np.int8), step, steps, zero
            product = self.op("MatMulIntegerToFloat", *operands, domain=RUNTIME)
            bias = self._weights[f"{name}.bias"]
            outputs.append(self.op("Add", self.op("Mul", product, peak), bias))
        return outputs

    def op(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value: np.ndarray | np.generic) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name
