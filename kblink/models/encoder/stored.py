"""The adapted encoder as the `encoder` step stores it: for torch and, where it can be, in int8."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kblink.models.encoder.int8 import Int8Encoder, convert
from kblink.models.encoder.pretrained import encode, load_encoder
from kblink.text.compounds import with_compounds_split

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

TORCH, INT8 = "model", "int8"


def store_encoder(model: "SentenceTransformer", folder: Path, sample: Sequence[str]) -> bool:
    """Store the model, and return whether it could be stored in int8 too."""
    model.save(str(folder / TORCH), create_model_card=False)
    return convert(model, folder / INT8, sample)


def open_encoder(folder: Path, threads: int, device: str = "cpu") -> Callable[..., np.ndarray]:
    """The stored encoder, as a function of texts and, optionally, a progress callback."""
    if device == "cpu" and (folder / INT8).exists():
        return Int8Encoder(folder / INT8, threads)
    return partial(encode, load_encoder(str(folder / TORCH), device))


def encode_with_parts(
    encoder: Callable[..., np.ndarray], texts: Sequence[str], language: str
) -> np.ndarray:
    """Each text's vector plus, if it has compounds, its vector with those split.

    A tokeniser's pieces of a long compound are seldom its parts.
    """
    split = [with_compounds_split(text, language) for text in texts]
    differ = [at for at, text in enumerate(texts) if split[at] != text]
    vectors = encoder([*texts, *(split[at] for at in differ)])
    vectors[differ] += vectors[len(texts) :]
    return vectors[: len(texts)]
