import numpy as np
import polars as pl
import pytest

from kblink import KblinkError
from kblink.engine.answerer import Answerer
from kblink.operations.decisions import (
    DecisionRequest,
    latest_record,
    record_decisions,
    undo_decisions,
)
from kblink.results import Query
from kblink.review.batch import all_batches, read_original
from kblink.review.download import suggestions_of, write_reviewed
from kblink.review.feedback import Example, Feedback
from kblink.review.queue import Filter, Queue
from kblink.review.reasons import REASONS
from kblink.workspace.config import Workspace


def queue_of(place, texts, task="map", **columns):
    path = place.root / "in.csv"
    pl.DataFrame({"Note": texts, **columns}).with_row_index("n").write_csv(path)
    place.run(task, "ail", "--input", path, "--column", "note")
    answerer = Answerer(Workspace.find(place.root), "ail")
    batch = all_batches(answerer.store)[0]
    queue = Queue(batch, answerer, read_original(batch, place.root))
    queue.follow()
    return queue


def decide(queue, text, ids, span=(None, None), comment=""):
    query = Query(text, None, *span)
    seen = getattr(
        latest_record(queue.answerer, query, queue.answerer.decisions()), "decided_at", None
    )
    (record,) = record_decisions(
        queue.answerer, [DecisionRequest(query, ids, comment, seen)], "a", "test"
    )
    queue.follow()
    return record.decided_at


def listed(queue, **wanted):
    return [queue.surfaces[item] for item in queue.first(queue.matching(Filter(**wanted)), 99)]


def written(queue, path):
    answerer = queue.answerer
    write_reviewed(answerer, queue.batch, suggestions_of(queue), path)
    return pl.read_csv(path)


def test_spellings_are_one_item_and_the_commonest_doubt_is_first(copied):
    queue = queue_of(copied, ["qqq", "zzz", "ZZZ ", " zzz", "fever", "fever", "", "x" * 100_001])
    assert listed(queue) == ["zzz", "qqq"] and queue.rows.tolist() == [1, 3, 2]
    assert (
        listed(queue, state="accept", entity="fev")
        == listed(queue, state="all", least=0.9)
        == ["fever"]
    )
    decide(queue, "Zzz", ["AIL:12"])
    assert listed(queue) == ["qqq"] and listed(queue, state="decided", entity="AIL:12") == ["zzz"]
    decide(queue, "zzz", None)
    assert listed(queue) == ["zzz", "qqq"]


def test_a_placeholder_comes_last_however_many_rows_have_it(copied):
    assert listed(queue_of(copied, ["n/a"] * 9 + ["zzz", "?fever"]))[-1] == "n/a"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ASD", "Entities share this name"),
        ("fever, insomnia", "Several concepts"),
        ("?fever", "Denied, doubted or about a relative"),
        ("diabetes+", "A number, sign or code differs"),
        ("resistance", "May be more general"),
        ("night fever", "Names a retired entity"),
        ("n/a", "Nothing fits well"),
    ],
)
def test_the_engines_doubts_are_known_as_reasons(copied, text, reason):
    assert reason in np.array(REASONS)[queue_of(copied, [text]).reasons[0]]


def test_an_answer_whose_decision_was_withdrawn_waits_again(copied, tmp_path):
    decide(queue_of(copied, ["zzz"]), "zzz", ["AIL:12"])
    queue = queue_of(copied, ["zzz"])
    assert (
        listed(queue) == []
        and written(queue, tmp_path / "a.csv")["match_status"].item() == "accept"
    )
    decide(queue, "zzz", None)
    assert listed(queue) == ["zzz"]
    assert written(queue, tmp_path / "b.csv")["match_status"].item() == "review"


def test_a_download_has_suggestions_but_accepts_none(copied, tmp_path):
    queue = queue_of(copied, ["=burning up all over", "=burning up all over again"])
    decide(queue, "=burning up all over", ["AIL:40"])
    table = written(queue, tmp_path / "out.csv")
    assert table["n", "match_id", "match_status"].rows() == [
        (0, "AIL:40", "accept"),
        (1, "AIL:40", "review"),
    ]
    answerer, sssom = queue.answerer, tmp_path / "out.sssom.tsv"
    write_reviewed(answerer, queue.batch, {}, sssom)
    assert table["Note"][0][0] == "'" and "\t=" not in sssom.read_text()
    decide(queue, "=burning up all over", None)
    assert queue.reranked() == []


@pytest.mark.parametrize("task", ["map", "link"])
def test_a_changed_file_lends_no_columns(copied, task, tmp_path):
    queue = queue_of(copied, ["nothing", "fever"], task)
    copied.write("in.csv", "n,Note\n0,fever\n1,nothing\n")
    table = written(queue, tmp_path / "out.csv")
    assert "n" not in table and table["text", "match_id"].row(-1) == ("fever", "AIL:40")


def test_an_undo_restores_the_records_before_it_in_every_spelling(copied):
    copied.run("review", "ail", copied.write("old.csv", "text,entity_id\nzzz,AIL:80\nZzz,AIL:80\n"))
    queue = queue_of(copied, ["zzz", "qqq"])
    in_force = queue.answerer.decisions().in_force
    before = {subject: record._replace(decided_at="") for subject, record in in_force.items()}
    times = [decide(queue, "zzz", ids, comment="later") for ids in (["AIL:11"], [])]
    with pytest.raises(KblinkError, match="a has since decided"):
        undo_decisions(queue.answerer, times[0], "b")
    for time in [decide(queue, "qqq", []), *reversed(times)]:
        undo_decisions(queue.answerer, time, "b")
    queue.follow()
    assert {s: r._replace(decided_at="") for s, r in in_force.items()} == before
    assert listed(queue) == ["qqq"]


def test_rows_with_other_candidates_are_other_items(copied):
    queue = queue_of(copied, ["ASD"] * 2, candidates=["AIL:30|AIL:31", "AIL:30|AIL:31|AIL:40"])
    decide(queue, "ASD", ["AIL:40"])
    assert queue.is_decided.tolist() == [False, True]


def test_a_drawn_mention_settles_those_that_it_replaces(copied):
    note, bare = "A bad ASD today.", "My noggin hurts."
    queue = queue_of(copied, [note, bare], "link")
    assert (listed(queue), listed(queue, state="no mention")) == (["ASD"], [bare])
    decide(queue, note, ["AIL:30"], (2, 9))
    decide(queue, bare, ["AIL:21"], (3, 15))
    assert listed(queue) == listed(queue, state="no mention") == []
    assert [state.ids for state in queue.states] == [["AIL:30"], ["AIL:21"]]
    decide(queue, note, None, (2, 9))
    assert listed(queue) == ["ASD"]


def test_marked_spans_are_not_repeated_when_their_file_is_gone(copied, tmp_path):
    note = "fever and ASD"
    queue = queue_of(copied, [note] * 2, "link", start=[0, 10], end=[5, 13])
    decide(queue, note, ["AIL:31"], (10, 13))
    (copied.root / "in.csv").unlink()
    table = written(queue, tmp_path / "out.csv")
    assert table["mention", "match_id"].rows() == [("fever", "AIL:40"), ("ASD", "AIL:31")]


def test_feedback_learns_where_similar_texts_are_other_entities():
    texts = [f"cordless telephone, model {n // 2:03}, {'ab'[n % 2]}" for n in range(120)]
    entity = np.arange(120, dtype=np.int32)[:, None]
    feedback = Feedback(texts, entity, np.full((120, 1), 0.1, np.float32))
    examples = [Example(n, texts[n], n, n) for n in [*range(100), *range(100, 120, 2)]]
    feedback.learn(examples[:1])
    assert feedback.best[1] == 0
    for example in examples[1:]:
        feedback.learn([example])
    assert feedback.best[101::2].tolist() == list(range(101, 120, 2))
