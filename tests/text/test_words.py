import pytest

from kblink.text.abbreviations import defined_abbreviations, expand_abbreviations
from kblink.text.words import located_words, segmented_words, singular, words


def test_words_lose_case_and_accents_but_keep_their_place():
    text = "😀 Folie à DEUX, 李白"
    assert words(text) == ["folie", "a", "deux", "李", "白"]
    assert [text[word.start : word.end] for word in located_words(text)] == [
        "Folie",
        "à",
        "DEUX",
        "李",
        "白",
    ]


def test_chinese_is_cut_into_words():
    assert segmented_words("李白是诗人, ok") == ["李白", "是", "诗人", "ok"]


@pytest.mark.parametrize(
    "forms", ["leg legs", "ache aches", "patch patches", "artery arteries", "abscess abscesses"]
)
def test_a_noun_meets_its_plural(forms):
    one, many = forms.split()
    assert singular(one) == singular(many)


@pytest.mark.parametrize(
    ("text", "defined"),
    [
        ("She has an atrial septal defect (ASD).", {"ASD": "atrial septal defect"}),
        ("Huntington disease (HD; n = 4)", {"HD": "Huntington disease"}),
        ("It was seen in Paris (UK).", {}),
        ("the dose (daily) was low", {}),
    ],
)
def test_abbreviations_are_read_from_their_definition(text, defined):
    assert defined_abbreviations(text) == defined


def test_only_whole_short_forms_are_spelt_out():
    context = "a myocardial infarction (MI)"
    assert expand_abbreviations("acute MI, MILD", context) == "acute myocardial infarction, MILD"


@pytest.mark.parametrize(
    ("context", "long"),
    [
        ("an acute anterior uveitis (AAU) of one eye", "acute anterior uveitis"),
        ("signs (redness, acute anterior uveitis [AAU])", "acute anterior uveitis"),
        ("He has AAU (acute anterior uveitis).", "acute anterior uveitis"),
        ("He has AAU (as we said in August).", "AAU"),
    ],
)
def test_each_way_to_define_an_abbreviation(context, long):
    assert expand_abbreviations("AAU", context) == long
