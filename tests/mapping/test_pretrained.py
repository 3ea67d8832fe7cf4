"""Pretrained encoders as they are published: in half precision, with prompts, or as plain BERTs."""

import json
import shutil
import string

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.numpy import load_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding
from transformers import BertConfig, BertModel, BertTokenizer

from kblink import KblinkError
from kblink.models.encoder.pretrained import encode, load_pretrained, token_counts
from kblink.models.encoder.stored import open_encoder, store_encoder
from kblink.models.encoder.training import adapt, contrastive_loss
from kblink.models.k_ned.encoding import MEANING, PASSAGE, MentionEncoder

TEXTS = ["fever", "sore", "a very sore knee", "harbour crane", "tax return", "violin", "x", ""]
PROMPTED = {"prompts": {"task": "find the name: "}, "default_prompt_name": "task"}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """A plain checkpoint, with no settings of sentence-transformers. It reads letters."""
    folder, letters = tmp_path_factory.mktemp("bert"), string.ascii_lowercase
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    BertTokenizer({piece: at for at, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(pieces), num_hidden_layers=2, initializer_range=0.2, **sizes)
    BertModel(config).save_pretrained(folder)
    return folder


def publish(bert, folder, pooling=("mean",), dtype=torch.float32, **options):
    layers = [SentenceTransformer(str(bert))[0], Pooling(32, *pooling)]
    if not pooling:
        layers = [StaticEmbedding(layers[0].tokenizer, embedding_dim=32)]
    model = SentenceTransformer(modules=layers, **options).to(dtype)
    model.save(str(folder), create_model_card=False)
    return str(folder)


def theirs(name, texts=TEXTS, **options):
    model = SentenceTransformer(str(name)).float()
    return model.encode(texts, normalize_embeddings=True, **options)


def cosines(left, right):
    return (left * right).sum(axis=-1)


KINDS = {
    "float16": {"dtype": torch.float16},
    "bfloat16": {"dtype": torch.bfloat16},
    "prompt": PROMPTED,
    "prompt left out of the pooling": PROMPTED | {"pooling": ("mean", False)},
    "prompt that is not the default": {"prompts": {"query": "find the name: "}},
    "truncated": {"truncate_dim": 12},
    "cls": {"pooling": ("cls",)},
    "all at once": PROMPTED | {"pooling": ("cls",), "truncate_dim": 12, "dtype": torch.float16},
    "static": PROMPTED | {"pooling": (), "truncate_dim": 12, "dtype": torch.float16},
}
WITH_TOKENS_IN_INT8 = "float16", "bfloat16", "prompt", "prompt that is not the default", "cls"


@pytest.mark.parametrize("kind", KINDS)
def test_vectors_equal_those_of_sentence_transformers(bert, tmp_path, kind):
    name = publish(bert, tmp_path / "published", **KINDS[kind])
    model, wanted = load_pretrained(name), theirs(name)
    assert encode(model, TEXTS) == pytest.approx(wanted, abs=1e-5)
    spans = [(text, 0, 1) for text in TEXTS[:-1]]
    mentions = MentionEncoder(model).mentions(spans)
    assert mentions[:, PASSAGE] == pytest.approx(wanted[:-1], abs=1e-3)
    (linking := tmp_path / "linking").mkdir()
    assert MentionEncoder.store(model, linking, TEXTS) == (kind in WITH_TOKENS_IN_INT8)
    stored = MentionEncoder.open(linking, 1)
    assert (stored.mentions(spans).astype(float) * mentions).sum(axis=2).min() > 0.99
    assert (stored.mentions(spans[2:3]) == stored.mentions(spans)[2]).all()

    in_int8 = store_encoder(model, tmp_path, TEXTS)
    assert in_int8 == (kind not in ("prompt left out of the pooling", "static"))
    assert cosines(open_encoder(tmp_path, 1)(TEXTS), wanted).min() > 0.995
    shutil.rmtree(tmp_path / "int8", ignore_errors=True)
    assert open_encoder(tmp_path, 1)(TEXTS) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("kind", ["all at once", "prompt left out of the pooling", "static"])
def test_training_starts_from_the_same_vectors(bert, tmp_path, kind):
    name = publish(bert, tmp_path, **KINDS[kind])
    model, batch = load_pretrained(name), np.arange(9).reshape(3, 3).T
    (loss,) = adapt(model, TEXTS, token_counts(model, TEXTS), [batch], learning_rate=1e-4)
    left, right = torch.from_numpy(theirs(name)[:6]).split(3)
    wanted = contrastive_loss(left, right, torch.eye(3, dtype=torch.bool))
    assert loss == pytest.approx(wanted.item(), rel=0.03)  # A build may compute in bfloat16.
    assert cosines(encode(model, TEXTS), theirs(name)).min() > 0.99


def test_a_mention_is_found_behind_the_prompt(bert, tmp_path):
    prompted = load_pretrained(publish(bert, tmp_path, **PROMPTED))
    ours = MentionEncoder(prompted).mentions([("a sore knee", 2, 6)])
    typed_out = MentionEncoder(load_pretrained(str(bert))).mentions(
        [("find the name: a sore knee", 17, 21)]
    )
    assert (ours[:, MEANING:] == typed_out[:, MEANING:]).all()


def test_an_encoder_stored_before_prompts_were_read_answers_without(bert, tmp_path):
    name = publish(bert, tmp_path / "model", **PROMPTED)
    assert open_encoder(tmp_path, 1)(TEXTS) == pytest.approx(theirs(name, prompt=""), abs=1e-5)


def built_with(place, name, *settings):
    """The folders of the two steps that use the encoder."""
    words = ["".join(letters) for letters in np.random.default_rng(0).choice([*"abcd"], (300, 6))]
    table = {"id": range(300), "name": words, "synonyms": [word[::-1] + "s" for word in words]}
    pl.DataFrame(table).write_csv(place.root / "kb.csv")
    options = [f"--set={setting}" for setting in (f"encoder={name}", *settings)]
    place.run("add", "kb", place.root / "kb.csv", "--set=linking.word2vec=false", *options)
    steps = "encoder", "mention_encodings"
    for step in steps:
        place.run("build", "--until", step)
    return [
        next(place.root.glob(f"kbs/kb/outputs/{step}/*/manifest.json")).parent for step in steps
    ]


def facts(folder):
    return json.loads((folder / "manifest.json").read_text())["summary"]["facts"]


def test_a_build_keeps_a_half_precision_model_with_a_long_prompt_sound(bert, place, tmp_path):
    long = {"prompts": {"task": "word " * 15}, "default_prompt_name": "task"}
    name = publish(bert, tmp_path / "half", dtype=torch.float16, **long)
    for_map, for_link = built_with(place, name, "adaptation.learning_rate=1e-5")
    assert facts(for_map)["pairs trained on"] > 0
    assert cosines(open_encoder(for_map, 1)(TEXTS), theirs(name)).min() > 0.99
    assert load_file(for_link / "encoder" / "model.safetensors").popitem()[1].dtype == np.float32


def test_a_plain_checkpoint_takes_the_pooling_that_is_set(bert, place, tmp_path):
    for_map, for_link = built_with(place, bert, "pooling=cls", "adaptation.epochs=0")
    assert facts(for_map)["pooling"] == facts(for_link)["pooling"] == "cls"
    wanted = theirs(publish(bert, tmp_path / "cls", ("cls",)))
    assert cosines(open_encoder(for_map, 1)(TEXTS), wanted).min() > 0.995
    assert cosines(open_encoder(for_link, 1)(TEXTS), wanted).min() > 0.995
    assert "pooling is mean" in place.run("add", "kb", "--set", "pooling=").output


def test_add_refuses_an_encoder_that_cannot_be_used(bert, place, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    cached, commit = tmp_path / "models--my--model", "0" * 40
    shutil.copytree(bert, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    damaged = shutil.copytree(bert, tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut short")

    def add(*settings):
        place.run("add", "ail", place.root / "ailments.obo", *(f"--set={s}" for s in settings))

    for name in ("my/modle", "not a name", damaged, tmp_path / "absent", place.root):
        with pytest.raises(KblinkError, match=r"The encoder .* could not be loaded"):
            add(f"encoder={name}")
    with pytest.raises(KblinkError, match=r"pooling .* cannot be changed"):
        add(f"encoder={publish(bert, tmp_path / 'static', ())}", "pooling=cls")
    assert "[kbs.ail]" not in (place.root / "kblink.toml").read_text()
    add("encoder=my/model")
