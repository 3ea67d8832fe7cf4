"""A trained MS-LSTM as it is stored. It answers in NumPy, since torch takes seconds to load."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from threadpoolctl import ThreadpoolController

from kblink.kernels.ragged import TOKENS_IN_A_BATCH, equal_length_batches
from kblink.models.graph.features import terms
from kblink.text.folding import word_numbers
from kblink.training.calibration import sigmoid

MAX_WORDS = 48
_DESCRIPTION, _WEIGHTS = "model.json", "model.safetensors"
_THREADS = ThreadpoolController()


class WordNumbers:
    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.numbers = word_numbers(words, 1)  # 0 is padding.

    def known(self, words: Sequence[str]) -> list[int]:
        return [self.numbers[word] for word in words if word in self.numbers][:MAX_WORDS]


def store_ms_lstm(
    folder: Path, vocabulary: WordNumbers, shape: dict[str, int], weights: dict[str, np.ndarray]
) -> None:
    """Store a `MultiSenseLstm`: `shape` holds its arguments, and `weights` its state."""
    (folder / _DESCRIPTION).write_text(json.dumps({"vocabulary": vocabulary.words, "shape": shape}))
    save_file(weights, folder / _WEIGHTS)


class StoredMsLstm:
    def __init__(self, folder: Path) -> None:
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        weights = load_file(folder / _WEIGHTS)
        self.vocabulary = WordNumbers(description["vocabulary"])
        self._generic = weights.pop("generic.weight")
        self.senses = weights.pop("senses.weight").reshape(
            len(self._generic), description["shape"]["senses"], -1
        )
        # In single precision, the last digits of a point depend on its batch.
        self._weights = {name: values.astype(np.float64) for name, values in weights.items()}

    def points(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's point in the entity space; the origin for one with no known word."""
        numbered = [self.vocabulary.known(terms(text)) for text in texts]
        weight, bias = self._weights["output.weight"], self._weights["output.bias"]
        points = np.zeros((len(texts), len(bias)))
        lengths = np.array(list(map(len, numbered)))
        with _THREADS.limit(limits=1, user_api="blas"):  # On small products they mostly spin.
            for rows in equal_length_batches(lengths, TOKENS_IN_A_BATCH["cpu"]):
                if numbered[rows[0]]:
                    words = np.array([numbered[row] for row in rows]).T
                    states = self._layer(1, self._layer(0, self._disambiguated(words)))
                    points[rows] = states[-1] @ weight.T + bias
        return points

    def _disambiguated(self, words: np.ndarray) -> np.ndarray:
        """Each word's senses, weighted by eq. 4. The first axis is the position in the text."""
        generic, senses = self._generic[words].astype(np.float64), self.senses[words]
        context = (generic.sum(axis=0) - generic) / max(1, len(words) - 1)
        w, u, v = (self._weights[name] for name in "wuv")
        hidden = np.tanh(np.tensordot(senses, w.T, 1) + np.tensordot(context, u.T, 1)[:, :, None])
        scores = (hidden * v).sum(axis=-1, keepdims=True)
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        return (shares * senses).sum(axis=2) / shares.sum(axis=2)

    def _layer(self, layer: int, inputs: np.ndarray) -> np.ndarray:
        forward, recurrent, *biases = (
            self._weights[f"lstm.{name}_l{layer}"]
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        states: list[np.ndarray] = []
        cell = np.zeros(1)
        for gates in np.tensordot(inputs, forward.T, 1) + sum(biases):
            if states:
                gates += states[-1] @ recurrent.T
            input_, forget, new, output = np.split(gates, 4, axis=1)
            cell = sigmoid(forget) * cell + sigmoid(input_) * np.tanh(new)
            states.append(sigmoid(output) * np.tanh(cell))
        return np.stack(states)
