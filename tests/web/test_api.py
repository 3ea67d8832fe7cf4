import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import polars as pl
import pytest
import requests

ROWS = [
    {"text": "no fever, has headache"},
    {"text": "ASD", "context": "autism spectrum disorder (ASD)"},
    {"text": "knee pain", "candidates": ["AIL:23", "AIL:21"]},
    {"text": "A headache and pyrexia.", "start": 2, "end": 10},
    {"text": "fever", "start": 4, "end": 99},
    {"text": ""},
    {"text": "x" * 100_001},
]


def decide(server, author, **decision):
    return server.post("/api/ail/decisions", json={"author": author, "decisions": [decision]})


def answer(server, text):
    return server.ok("/api/ail/map", {"texts": [text]})["results"][0]


@pytest.mark.parametrize("task", ["map", "link"])
def test_the_answers_are_those_of_the_command_line(server, task, tmp_path):
    pl.DataFrame(ROWS, infer_schema_length=None).write_ndjson(tmp_path / "in.jsonl")
    files = "--input", tmp_path / "in.jsonl", "--output", tmp_path / "out.parquet"
    server.place.run(task, "ail", *files, "--top", 3)
    written = pl.read_parquet(tmp_path / "out.parquet").select("^match_.*$", "^(row|mention)$")
    reply = server.ok(f"/api/ail/{task}", {"texts": ROWS, "top": 3})
    assert [{c: row[c] for c in written.columns} for row in reply["results"]] == written.to_dicts()
    assert "error" in written["match_status"] and reply["release"] == "r1"


def test_concurrent_requests_each_get_their_own_answers(server):
    texts = [f"{word} {n}" for n in range(40) for word in ("fever", "knee pain", "cephalalgia")]
    bodies = [{"texts": [text], "top": 1 + n % 2} for n, text in enumerate(texts)]
    bodies += [{"texts": texts}, {"texts": ["fever"], "under": "AIL:404"}]
    with ThreadPoolExecutor(16) as pool:
        url = f"{server.address}/api/ail/map"
        *replies, refused = pool.map(lambda body: requests.post(url, json=body, timeout=60), bodies)
    kb = server.place.open()
    for body, reply in zip(bodies, replies, strict=False):
        alone = kb.map(body["texts"], top=body.get("top", 5))
        assert reply.json()["results"] == list(map(asdict, alone))
    assert refused.status_code == 400


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"texts": "fever"}', 422, "texts: Input should be a valid list"),
        ('{"texts": ["a"], "tops": 1}', 422, "tops"),
        ('{"texts": ["a"], "top": 0}', 422, "top"),
        ('{"texts": [{"txt": "a"}]}', 400, "texts[0] has no `text`"),
        ('{"texts": [["a", "b"]]}', 400, "must be a string"),
        ('{"texts": [{"text": {"a": 1}}]}', 400, "must be a string"),
        ('{"texts": [], "under": "nothing"}', 400, "'nothing' is not the id"),
        ('{"texts": ["a"], "under": "\\ud800"}', 422, "under"),
        ('{"texts": [', 400, "not valid JSON"),
        ("[" * 100_000, 400, "body"),
        (json.dumps({"texts": ["a"] * 10_001}), 413, "at most 10000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(server, body, status, cause):
    reply = server.post("/api/ail/map", data=body, headers={"content-type": "application/json"})
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_a_row_that_cannot_be_answered_fails_no_other(server):
    results = server.ok("/api/ail/map", {"texts": ["x" * 100_001, None, "\ud800", 7, "fever"]})
    statuses = [result["match_status"] for result in results["results"]]
    assert statuses == ["error", "none", "none", "none", "accept"]


def test_what_is_missing_is_named(server):
    assert (
        "no KB named 'other'" in server.post("/api/other/map", json={"texts": []}).json()["detail"]
    )
    assert server.post("/api/ail/map", data={"texts": "fever"}).status_code == 415
    gone = server.get("/api/ail/entities/AIL:81")
    assert (gone.status_code, gone.json()["detail"]) == (404, "'AIL:81' is retired.")


def test_an_entity_and_a_search(server):
    entity = server.ok("/api/ail/entities/AIL_22")
    assert entity["definition"] == "Pain in the joint between thigh and shin."
    assert [each["id"] for each in entity["parents"] + entity["children"]] == [
        "AIL:20",
        "AIL:23",
        "AIL:24",
    ]
    assert server.ok("/api/ail/entities/AIL:80")["name"] == "Fever"
    found = server.ok("/api/ail/search", q="ceph")["results"]
    assert (found[0]["id"], found[0]["matched"]) == ("AIL:21", 'has the synonym "Cephalalgia"')


def test_openapi_lists_the_public_routes_only(server):
    paths = {path.removeprefix("/api/{name}") for path in server.ok("/openapi.json")["paths"]}
    assert paths == {"/map", "/link", "/search", "/entities/{id}", "/decisions", "/health"}


def test_a_decision_holds_everywhere_and_can_be_withdrawn(server):
    before = answer(server, "sore bonce")
    made = decide(server, "a", text="sore bonce", entity_ids=["AIL_21"], comment="=slang").json()
    assert (
        server.place.open().map("Sore  bonce").match_id
        == answer(server, "sore bonce")["match_id"]
        == "AIL:21"
    )
    time = made["results"][0]["decided_at"]
    assert decide(server, "b", text="sore bonce", entity_ids=None, replaces=time).ok
    assert answer(server, "sore bonce") == before
    (listed,) = server.ok("/api/ail/decisions", q="BONCE")["results"]
    assert (listed["entity_ids"], listed["history"][0]["comment"]) == (None, "=slang")
    query = "SELECT entity_id, author, comment FROM ail.decisions WHERE text = 'sore bonce'"
    printed = server.place.run("sql", query, "--output", "-").stdout
    assert printed.splitlines()[1:] == ["AIL:21,a,'=slang", ",b,"]


def test_a_decision_that_was_not_seen_is_not_overwritten(server):
    assert decide(server, "a", text="hot head", entity_ids=["AIL:40"]).ok
    both = [{"text": "achy knee", "entity_ids": []}, {"text": "Hot head", "entity_ids": ["AIL:21"]}]
    refused = server.post("/api/ail/decisions", json={"author": "b", "decisions": both})
    (conflict,) = refused.json()["conflicts"]
    assert (refused.status_code, conflict["index"], conflict["author"]) == (409, 1, "a")
    assert server.ok("/api/ail/decisions", q="achy knee")["total"] == 0
    assert decide(server, "b", **both[1], replaces=conflict["decided_at"]).ok
    assert answer(server, "hot head")["match_id"] == "AIL:21"


def test_of_reviewers_who_race_only_one_wins(server):
    def race(entity):
        body = {"author": entity, "decisions": [{"text": "odd feeling", "entity_ids": [entity]}]}
        return requests.post(f"{server.address}/api/ail/decisions", json=body, timeout=60)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(race, ["AIL:11", "AIL:12", "AIL:21", "AIL:40"]))
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]


@pytest.mark.parametrize(
    ("decision", "cause"),
    [
        ({"text": " ", "entity_ids": []}, "empty"),
        ({"text": "a", "entity_ids": ["AIL:81"]}, "not the id of an active entity"),
        ({"text": "a", "entity_ids": [], "start": 0, "end": 2}, "outside its text"),
        ({"text": "a", "entity_ids": [], "attributes": {"brand": "b"}}, "no attribute 'brand'"),
        ({"text": "a"}, "entity_ids: Field required"),
    ],
)
def test_a_faulty_decision_is_refused(server, decision, cause):
    reply = decide(server, "a", **decision)
    assert 400 <= reply.status_code < 500 and cause in reply.json()["detail"]


def test_a_release_and_a_rollback_fail_no_request(copied, serve):
    replies, stop = [], threading.Event()
    with serve(copied) as server, ThreadPoolExecutor(1) as pool:

        def ask():
            while not stop.wait(0.02):
                body = {"texts": ["hiccups"]}
                reply = requests.post(f"{server.address}/api/ail/map", json=body, timeout=60).json()
                replies.append((reply["release"], reply["results"][0]["match_id"] == "AIL:70"))

        asking = pool.submit(ask)
        try:
            with (copied.root / "ailments.obo").open("a") as source:
                source.write("\n[Term]\nid: AIL:70\nname: Hiccups\nis_a: AIL:01\n")
            job = server.ended(server.ok("/app/ail/build", {}))
            assert job["state"] == "done" and job["result"] and job["lines"], job
            assert answer(server, "hiccups")["match_release"] == "r2"
            copied.run("rollback", "ail")
            assert answer(server, "hiccups")["match_release"] == "r1"
        finally:
            stop.set()
        asking.result()
        assert {("r1", False)} <= set(replies) <= {("r1", False), ("r2", True)}

        killed = decide(server, "a", text="last words", entity_ids=["AIL:40"])
        server.process.kill()
    assert killed.ok and copied.open().map("last words").match_id == "AIL:40"
