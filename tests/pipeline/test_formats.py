import pytest


@pytest.mark.parametrize(
    ("source", "options", "text", "entity"),
    [
        ("pato/pato-base.owl.gz", ["--root", "PATO:0000014"], "dark red", "PATO:0001261"),
        ("rf2/snowstorm_dummy", [], "clinical finding", "404684003"),
        ("wordnet30", ["--root", "02084071-n"], "domestic dog", "02084071-n"),
        ("hpo/hp.obo.gz", ["--root", "HP:0000746"], "Folie à deux", "HP:5200418"),
    ],
)
def test_a_published_kb_builds_through_to_map(place, shared_data, source, options, text, entity):
    place.run(
        "add", "kb", shared_data / "kbs" / source, "--profile", "fast", "--task", "map", *options
    )
    place.run("build")
    assert place.open("kb").map(text).match_id == entity
