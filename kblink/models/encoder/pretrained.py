"""A pretrained sentence encoder, loaded by name or from a folder."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import regex

from kblink.errors import KblinkError
from kblink.kernels.ragged import TOKENS_IN_A_BATCH, equal_length_batches

if TYPE_CHECKING:
    import torch
    from sentence_transformers import SentenceTransformer

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CROSS_LINGUAL = "sentence-transformers/LaBSE"
_LARGER = {
    ENGLISH: "sentence-transformers/all-MiniLM-L12-v2",
    MULTILINGUAL: "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
}
_LARGER_FOR_LINK = _LARGER | {ENGLISH: "sentence-transformers/all-mpnet-base-v2"}
"""`link` does not train its encoder, and so can afford a wider one."""

PROMPT = "kblink"
"""The entry that `load_pretrained` adds to the `prompts` of a model that has a default prompt or
does not pool by the mean. An encoder stored without it was used with no prompt, and still is."""

_MIN_TOKENS = 16
"""BLAS sums a smaller matrix product in another order, which shifts the last digits."""
_LETTER = regex.compile(r"\p{L}")


def choose_encoder(
    setting: str,
    languages: Sequence[str],
    names: Sequence[str],
    *,
    is_cross_lingual: bool = False,
    is_large: bool = False,
    for_link: bool = False,
) -> str:
    """The encoder's name. `auto` chooses by the languages, and by the names' letters."""
    if setting != "auto":
        return setting
    if is_cross_lingual:
        return CROSS_LINGUAL
    small = ENGLISH if is_english(languages, names) else MULTILINGUAL
    return (_LARGER_FOR_LINK if for_link else _LARGER)[small] if is_large else small


def is_english(languages: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a model that knows only English will do."""
    letters = _LETTER.findall(" ".join(names[:: max(1, len(names) // 5000)]))
    foreign_letters = sum(not letter.isascii() for letter in letters) / max(1, len(letters))
    return {*languages} <= {"en"} and foreign_letters <= 0.02


def load_pretrained(name: str, pooling: str = "auto", device: str = "cpu") -> "SentenceTransformer":
    """A model for a build to start from: in float32, with its default prompt and this pooling."""
    offline = not Path(name).is_dir() and not hub_answers()
    options = {"local_files_only": offline, "model_kwargs": {"dtype": "float32"}}
    model = load_encoder(name, device, **options).float()
    if pooling != "auto":
        layer = _pooling_layer(model)
        if layer is None or not isinstance(layer.pooling_mode, str):
            raise KblinkError(f"The pooling of {name!r} cannot be changed. Use `--set pooling=`.")
        layer.pooling_mode = pooling
    prompt = model.prompts.get(model.default_prompt_name or "") or ""
    if prompt or pooling_of(model) != "mean":
        model.prompts[PROMPT] = prompt
    return model


def pooling_of(model: "SentenceTransformer") -> str:
    """How the model makes a text's vector from those of its tokens."""
    return str(getattr(_pooling_layer(model), "pooling_mode", "built in"))


def _pooling_layer(model: "SentenceTransformer") -> Any:
    return next((layer for layer in model if hasattr(layer, "pooling_mode")), None)


def hub_answers() -> bool:
    """Whether the model hub can be reached. Its client would retry for minutes, file by file."""
    from huggingface_hub import constants, get_session

    with suppress(Exception):  # The kinds differ between its releases.
        return get_session().head(constants.ENDPOINT, timeout=10) is not None
    return False


def load_encoder(name: str, device: str = "cpu", **options: Any) -> "SentenceTransformer":
    """A model as it was saved. The `options` go to sentence-transformers."""
    if not find_spec("sentence_transformers"):
        raise KblinkError("This encoder runs only in torch. Install kblink itself, which has it.")
    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.disable_progress_bar()
    try:
        return SentenceTransformer(name, device=device, **options).eval()
    except Exception as error:  # A damaged folder can raise nearly any kind.
        cause = str(error).strip().partition("\n")[0]
        raise KblinkError(
            f"The encoder {name!r} could not be loaded: {cause}\n"
            "Check its name and the connection to huggingface.co. Or name a local folder, with "
            "`kblink add NAME --set encoder=FOLDER`, or do without a download, with "
            "`kblink add NAME --profile fast`."
        ) from error


def encode(
    model: "SentenceTransformer",
    texts: Sequence[str],
    progress: Callable[[str], None] | None = None,
) -> np.ndarray:
    """A unit vector for each text, the same whatever else is in the batch."""
    import torch

    vectors = np.zeros((len(texts), model.get_embedding_dimension() or 0), dtype=np.float32)
    lengths = token_counts(model, texts)
    with torch.no_grad():
        for rows in equal_length_batches(lengths, TOKENS_IN_A_BATCH[model.device.type], progress):
            copies = math.ceil(_MIN_TOKENS / max(1, lengths[rows].sum()))
            batch = embed(model, tokenised(model, [texts[row] for row in rows] * copies))
            vectors[rows] = batch[: len(rows)].cpu().numpy()
    return vectors


def tokenised(model: "SentenceTransformer", texts: list[str]) -> dict[str, Any]:
    """The model's inputs, on its device."""
    features = model.preprocess(texts, model.prompts.get(PROMPT))
    return {name: v.to(model.device) if hasattr(v, "to") else v for name, v in features.items()}


def embed(model: "SentenceTransformer", features: dict[str, Any]) -> "torch.Tensor":
    """Unit vectors for one batch, with gradients."""
    import torch

    vectors = model(features)["sentence_embedding"][:, : model.truncate_dim]
    return torch.nn.functional.normalize(vectors.float(), dim=1)


def token_counts(model: "SentenceTransformer", texts: Sequence[str]) -> np.ndarray:
    counts = np.ones(len(texts), dtype=np.int64)
    for start in range(0, len(texts), 1024):
        features = model.preprocess(list(texts[start : start + 1024]), model.prompts.get(PROMPT))
        if "attention_mask" in features:  # Static embeddings are not padded, and have none.
            counts[start : start + 1024] = features["attention_mask"].sum(dim=1).numpy()
    return counts
