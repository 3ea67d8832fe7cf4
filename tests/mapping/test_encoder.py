"""The default profile, with the pretrained encoder from the model hub."""

import itertools
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
import transformers

from kblink import KblinkError
from kblink.models.encoder.int8 import Int8Encoder, convert
from kblink.models.encoder.pretrained import (
    CROSS_LINGUAL,
    ENGLISH,
    MULTILINGUAL,
    choose_encoder,
    encode,
    load_encoder,
)
from kblink.models.encoder.stored import open_encoder, store_encoder
from kblink.models.encoder.token_states import token_states


def test_the_default_profile_matches_meanings(copied):
    copied.run("add", "ail", "--profile", "default", "--task", "map")
    copied.run("build")
    texts = ["feeling hot and feverish", "my skull hurts", "diabetic"]
    kb = copied.open()
    answers = kb.map(texts)
    assert [answer.match_id for answer in answers] == ["AIL:40", "AIL:21", "AIL:50"]
    assert answers[1].match_evidence.startswith("close in meaning to")
    assert kb.map("xqzzv wrrkp").match_status != "accept"
    code = (
        "import sys, kblink; kb = kblink.open(sys.argv[1], 'ail');"
        "kb.map('fever'); kb.map('fever', model='ms-lstm'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, copied.root], check=True)


def test_adapting_teaches_the_encoder_the_kbs_own_words(place):
    """Made-up synonyms, which no pretrained model knows, in combinations that it never saw."""
    colours = {"red": "zorp", "green": "blick", "blue": "vunt", "black": "quaz", "white": "jilm"}
    things = {"hat": "wug", "boat": "fep", "door": "dax", "lamp": "tiv", "cup": "kem"}
    sizes = ["huge", "tiny", "old", "new", "cheap", "heavy", "wet", "broken", "shiny", "flat"]
    rows = [
        (f"{size} {colour} {thing}", f"{size} {colours[colour]} {things[thing]}")
        for size, colour, thing in itertools.product(sizes, colours, things)
    ]
    names, synonyms = zip(*rows, strict=True)
    pl.DataFrame({"id": names, "name": names, "synonyms": synonyms}).write_csv(
        place.root / "kb.csv"
    )
    place.run("add", "kb", place.root / "kb.csv", "--set", "adaptation.epochs=4")
    place.run("build", "--until", "encoder")

    def accuracy(encoder):
        wanted = [f"lovely {c} {t}" for c in colours for t in things]
        asked = [f"lovely {colours[c]} {things[t]}" for c in colours for t in things]
        return np.mean((encoder(asked) @ encoder(wanted).T).argmax(axis=1) == range(25))

    (adapted,) = place.root.glob("kbs/kb/outputs/encoder/*/model")
    assert accuracy(partial(encode, load_encoder(ENGLISH))) < 0.3
    assert accuracy(partial(encode, load_encoder(str(adapted)))) > 0.7
    shutil.rmtree(adapted)  # What is left is the int8 copy, which answers.
    assert accuracy(open_encoder(adapted.parent, 1)) > 0.7


def test_a_vector_does_not_depend_on_its_batch(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    model, texts = load_encoder(ENGLISH), ["fever", "sore", "a very sore knee", "a high fever"]
    alone = np.concatenate([encode(model, [text]) for text in texts])
    assert (encode(model, texts * 5) == np.tile(alone, (5, 1))).all()
    assert alone == pytest.approx(model.encode(texts, normalize_embeddings=True), abs=1e-5)


NAMES = ["fever", "sore", "a very sore knee", "harbour crane", "tax return", "blue whale", "violin"]
TEXTS = [*NAMES, "", "头痛", "Pain, " * 80]


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_int8_agrees_with_torch_and_does_not_depend_on_its_batch(tmp_path, pooling):
    model = load_encoder(ENGLISH)
    model.max_seq_length, model[1] = 48, type(model[1])(384, pooling)
    assert store_encoder(model, tmp_path, NAMES)
    shutil.rmtree(tmp_path / "model")
    alone = np.concatenate([open_encoder(tmp_path, 1)([text]) for text in TEXTS])
    assert np.linalg.norm(alone, axis=1) == pytest.approx(1, abs=1e-5)
    exact = encode(model, TEXTS)
    assert (alone * exact).sum(axis=1).min() > 0.97
    assert (alone @ exact.T).argmax(axis=1).tolist() == list(range(len(TEXTS)))
    encoder = open_encoder(tmp_path, 2)
    assert (encoder(TEXTS * 9) == np.tile(alone, (9, 1))).all()

    # With [CLS] and [SEP], the 46th word is the last that fits.
    for before, is_read in ((45, True), (46, False)):
        one, other = encoder(["the " * before + word for word in ("fever", "violin")])
        assert (one != other).any() == is_read


def test_mpnet_keeps_its_bias_for_near_and_far_tokens_in_int8(tmp_path):
    torch.manual_seed(0)
    shape = {"hidden_size": 48, "intermediate_size": 96, "initializer_range": 0.1}
    mpnet = transformers.MPNetModel(transformers.MPNetConfig(num_hidden_layers=2, **shape))
    torch.nn.init.normal_(mpnet.encoder.relative_attention_bias.weight, std=4)
    mpnet.save_pretrained(tmp_path / "mpnet")
    transformers.AutoTokenizer.from_pretrained(ENGLISH).save_pretrained(tmp_path / "mpnet")
    model = load_encoder(str(tmp_path / "mpnet"))
    exact = dict(token_states(model, TEXTS))
    assert convert(model, tmp_path / "int8", NAMES, with_tokens=True)
    for row, states in Int8Encoder(tmp_path / "int8", 1).token_states(TEXTS):
        assert states.last == pytest.approx(exact[row].last, abs=0.15)


@pytest.mark.parametrize("unusual", ["pooling", "activation"])
def test_an_encoder_that_int8_would_change_stays_in_torch(tmp_path, unusual):
    model = load_encoder(ENGLISH)
    if unusual == "pooling":
        model[1] = type(model[1])(384, "max")
    else:
        model.max_seq_length = 48
        model[0].auto_model.config.hidden_act = "tanh"
        for layer in model[0].auto_model.encoder.layer:
            layer.intermediate.intermediate_act_fn = torch.nn.Tanh()
    assert not store_encoder(model, tmp_path, NAMES)
    assert open_encoder(tmp_path, 1)(TEXTS) == pytest.approx(encode(model, TEXTS), abs=1e-5)
    assert not (tmp_path / "int8").exists()


def test_an_encoder_that_cannot_be_loaded_names_the_remedy(tmp_path):
    with pytest.raises(KblinkError, match=r"(?s)absent.* could not be loaded.*--profile fast"):
        load_encoder(str(tmp_path / "absent"))


@pytest.mark.parametrize(
    ("setting", "tags", "names", "chosen"),
    [
        ("auto", ["en"], ["Fever", "Pain"], ENGLISH),
        ("auto", ["de"], ["Fieber", "Schmerz"], MULTILINGUAL),
        ("auto", ["en"], ["发烧"], MULTILINGUAL),
        ("auto", ["en", "de"], ["Fever", "Fieber"], MULTILINGUAL),
        ("auto", ["en"], ["Fever"] * 49 + ["Ménière"], ENGLISH),
        ("my/model", ["de"], ["Fieber"], "my/model"),
    ],
)
def test_the_encoder_follows_the_language(setting, tags, names, chosen):
    assert choose_encoder(setting, tags, names) == chosen
    across = choose_encoder(setting, tags, names, is_cross_lingual=True)
    assert across == (CROSS_LINGUAL if setting == "auto" else setting)


def test_the_large_english_encoder_is_wider_for_link_than_for_map():
    large = partial(choose_encoder, "auto", ["en"], ["Fever"], is_large=True)
    assert large().endswith("/all-MiniLM-L12-v2")
    assert large(for_link=True).endswith("/all-mpnet-base-v2")
