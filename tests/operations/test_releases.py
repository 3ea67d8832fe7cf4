import gc
import re
import signal
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

from benchmarks.catalogue import catalogue, write_catalogue
from benchmarks.processes import started, wait_for
from kblink import KblinkError
from kblink.operations.gate import paired_test
from kblink.workspace.config import Workspace


def live(place):
    ((shown,),) = place.sql("SELECT release_id FROM shop.releases WHERE live")
    assert place.open("shop").release == shown
    return shown


def with_new(name):
    return [*catalogue(), {"id": f"G:{name}", "name": name, "synonyms": "", "description": ""}]


def test_a_kb_that_lost_entities_goes_live_only_by_force(shop, restock):
    with pytest.raises(KblinkError, match=r"lost 50 of its 200 .* r1 stays live.*--force"):
        restock(catalogue()[:150])
    assert live(shop) == "r1"
    assert shop.sql("SELECT count(*) FROM shop.entities") == [(200,)]
    shop.run("build", "--until", "report")
    assert "done in" not in shop.run("build", "--force").stderr
    assert live(shop) == "r2"


def test_a_worse_build_is_refused(shop, restock):
    rows = catalogue()
    slipped = [
        row | {"id": other["id"]} for row, other in zip(rows, rows[7:] + rows[:7], strict=True)
    ]
    with pytest.raises(KblinkError, match=r"On 107 held-out texts, top-1 went from \S+ to 0\.0"):
        restock(slipped)
    assert live(shop) == "r1"


@pytest.mark.parametrize(
    ("broken", "mended", "passes"), [(0, 0, True), (6, 0, True), (7, 0, False), (60, 45, True)]
)
def test_noise_is_not_a_fall(broken, mended, passes):
    before = np.array([True] * broken + [False] * mended + [True] * 100)
    after = np.array([False] * broken + [True] * mended + [True] * 100)
    assert paired_test(before, after, "texts", 0.01).passed == passes


def test_a_rollback_holds_until_a_person_releases_something_else(shop, restock):
    with pytest.raises(KblinkError, match="no release before r1"):
        shop.run("rollback", "shop")
    assert "held-out texts, top-1" in restock(with_new("anvil")).stderr
    shop.run("rollback", "shop")
    listed = shop.run("releases", "shop").stdout.splitlines()[1:]
    assert [(line[:2], line.endswith("live")) for line in listed] == [("r1", True), ("r2", False)]
    assert "was rolled back" in shop.run("build").stderr
    assert live(shop) == "r1"
    restock(with_new("bellows"))
    assert live(shop) == "r3"
    shop.run("rollback", "shop")
    assert live(shop) == "r1"
    with pytest.raises(KblinkError, match="It has: r1, r2, r3"):
        shop.run("rollback", "shop", "r9")
    restock(catalogue())
    assert "rolled back" not in shop.run("releases", "shop").stderr


def test_retention_spares_a_release_in_use_and_the_metrics(shop, restock):
    shop.run("add", "shop", "--set", "keep_releases=1")
    in_use = shop.open("shop")
    restock(with_new("anvil"))
    restock(with_new("bellows"))
    assert shop.sql("SELECT release_id FROM shop.releases") == [("r1",), ("r3",)]
    assert in_use.map("oak chair").match_id == "G:000"
    del in_use
    gc.collect()
    shop.run("build")
    store = shop.root / "kbs" / "shop"
    assert sorted(path.name for path in (store / "releases").iterdir()) == ["r3", "r3.json"]
    assert {len(list(step.iterdir())) for step in (store / "outputs").iterdir()} == {1}
    assert len(list((store / "builds").iterdir())) == 2
    assert shop.sql("SELECT count(DISTINCT build_id) FROM shop.metrics") == [(3,)]


def test_a_release_lists_what_it_changes(place):
    source = place.root / "ailments.obo"
    options = ["--profile", "fast", "--task", "map", "--set", "gate.max_loss=0.5"]
    place.run("add", "ail", source, "--root", "AIL:10", "--root", "AIL:20", *options)
    place.run("build")
    assert len(place.sql("SHOW ALL TABLES")) == 14
    asked = "text\nHypersomnia\nLeft knee pain\nRight knee pain\n<b>Migraine</b> pain\nInsomnia\n"
    place.run("map", "ail", "--input", place.write("in.csv", asked))
    narrowed = place.write("narrowed.csv", "text\nSleeplessness\n")  # None, but only under AIL:22.
    place.run("map", "ail", "--input", narrowed, "--under", "AIL:22")
    decided = place.write("review.csv", "text,entity_id\nsleepy,AIL:12\nleft leg,AIL:23\n")
    place.run("review", "ail", decided)
    edits = {
        "name: Hypersomnia\n": "name: Hypersomnia\nis_obsolete: true\nreplaced_by: AIL:10\n",
        "name: Left knee pain\nis_a: AIL:22": "name: Left knee pain\nis_obsolete: true",
        "name: Right knee pain\nis_a: AIL:22": "name: Right knee pain\nis_a: AIL:01",
        "name: Headache\n": "name: Head pain\n",
    }
    text = source.read_text() + "\n[Term]\nid: AIL:25\nname: <b>Migraine</b> pain\nis_a: AIL:20\n"
    for old, new in edits.items():
        text = text.replace(old, new)
    source.write_text(text)

    place.run("build")

    assert sorted(place.sql("SELECT release_id, entity_id, change FROM ail.entity_changes")) == [
        ("r2", "AIL:12", "retired"),
        ("r2", "AIL:21", "renamed"),
        ("r2", "AIL:23", "retired"),
        ("r2", "AIL:24", "left the branch"),
        ("r2", "AIL:25", "added"),
    ]
    impact = place.sql("SELECT text, reason, new_id FROM ail.impact")
    assert {text: reason for text, reason, _ in impact} == {
        "Hypersomnia": "retired and replaced",
        "Left knee pain": "retired with no replacement",
        "Right knee pain": "left the branch",
        "<b>Migraine</b> pain": "better match",
    }
    kb = place.open()
    assert all(kb.map(text).match_id == new_id for text, _, new_id in impact)
    followed, reopened = kb.map(["sleepy", "left leg"])
    assert (followed.match_id, followed.match_status) == ("AIL:10", "accept")
    assert "replaced by AIL:10" in followed.match_evidence
    assert (reopened.match_status, "AIL:23" in reopened.match_evidence) == ("review", True)
    page = (place.root / "kbs" / "ail" / "report.html").read_text()
    assert "r1: 1 added, 1 left the branch, 1 renamed, 2 retired." in page
    assert "that this release answers otherwise: 4." in page
    assert page.index("What release r2 changes") < page.index("<table")
    assert "&lt;b&gt;Migraine" in page and "<b>Migraine" not in page

    source.write_text(text.replace('"Cephalalgia" EXACT', '"Cephalgia" EXACT'))
    place.run("build")
    page = (place.root / "kbs" / "ail" / "report.html").read_text()
    assert "compared with r2: 1 with other synonyms." in page
    assert "otherwise: none. Those that r2 already answered otherwise: 4." in page


def test_dev_labels_drive_the_gate_and_links_have_an_impact(copied):
    labels = "text,start,end,entity_id\na fever today,2,7,AIL:40\nsore head,,,AIL:21\n"
    files = [copied.write(name, labels) for name in ("dev.csv", "test.csv")]
    copied.run(
        "link", "ail", "--input", copied.write("in.csv", "text\nbad hypersomnia and fever\n")
    )
    source = copied.root / "ailments.obo"
    retired = "name: Hypersomnia\nis_obsolete: true\nreplaced_by: AIL:10\n"
    source.write_text(source.read_text().replace("name: Hypersomnia\n", retired))
    copied.run(
        "add", "ail", "--dev", files[0], "--test", files[1], "--set", "ms_lstm.enabled=false"
    )
    said = copied.run("build").stderr
    assert re.findall(r"On 1 (\w+ \w+), top-1", said) == ["dev phrases", "dev mentions"]
    impact = copied.sql("SELECT task, start, old_id, reason FROM ail.impact")
    assert impact == [("link", 4, "AIL:12", "retired and replaced")]


def test_a_slow_build_does_not_replace_the_release_of_a_later_one(shop, tmp_path):
    store, log = Workspace.find(shop.root).store("shop"), tmp_path / "log"
    write_catalogue(shop.root / "shop.csv", with_new("anvil"))
    command = [sys.executable, "-m", "kblink", "build"]
    with ExitStack() as stack:
        with store.lock("texts"):
            slow = stack.enter_context(started(command, log, cwd=shop.root))
            wait_for(lambda: log.read_text().count("labels: done") == 2, "the slow build")
            time.sleep(1)  # Until it waits for the lock, and so holds none.
            slow.send_signal(signal.SIGSTOP)
        write_catalogue(shop.root / "shop.csv", with_new("bellows"))
        shop.run("build")
        slow.send_signal(signal.SIGCONT)
        assert slow.wait(600) == 0, log.read_text()
    assert "overtook this build" in log.read_text()
    assert (live(shop), shop.open("shop").map("bellows").match_id) == ("r2", "G:bellows")
