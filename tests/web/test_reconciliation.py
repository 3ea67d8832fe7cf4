import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from jsonschema import Draft7Validator
from reconciler import reconcile
from referencing import Registry
from referencing.jsonschema import DRAFT7

SPECIFICATION = Path(__file__).parents[3] / "shared" / "specs" / "reconciliation-0.2.tar.gz"
CATALOGUE = Path(__file__).parents[1] / "fixtures" / "catalogue.csv"


@pytest.fixture(scope="module", autouse=True)
def _shop(server):
    columns = "--id-column=SKU", "--name-column=Title", "--attribute=Brand", "--attribute=Model"
    server.place.run("add", "shop", CATALOGUE, *columns, "--profile=fast", "--task=map")
    server.place.run("build", "shop")


def ask(server, kb="ail", **query):
    reply = server.post(f"/reconcile/{kb}", data={"queries": json.dumps({"q": query})})
    assert reply.ok, reply.text
    return [(each["id"], each["match"]) for each in reply.json()["q"]["result"]]


def test_every_reply_meets_its_schema(server):
    if not SPECIFICATION.exists():
        pytest.skip("the specification is not in ../shared/specs")
    with tarfile.open(SPECIFICATION) as archive:
        files = [member for member in archive if "/schemas/" in member.name and member.isfile()]
        schemas = {Path(m.name).stem: json.load(archive.extractfile(m)) for m in files}
    known = [(s["$id"], DRAFT7.create_resource(s)) for s in schemas.values() if "$id" in s]
    queries = {"a": {"query": "knee pain", "limit": 3}, "b": {"query": ""}, "c": {"query": "ASD"}}
    offered = server.ok("/reconcile/ail/properties", type="AIL:20")
    extend = {"ids": ["AIL:21", "AIL:22", "gone"], "properties": offered["properties"]}
    replies = {
        "manifest": server.ok("/reconcile/ail"),
        "reconciliation-result-batch": server.ok("/reconcile/ail", queries=json.dumps(queries)),
        "suggest-entities-response": server.ok("/reconcile/ail/suggest/entity", prefix="kn"),
        "suggest-types-response": server.ok("/reconcile/ail/suggest/type", prefix="pain"),
        "suggest-properties-response": server.ok("/reconcile/shop/suggest/property", prefix="b"),
        "data-extension-property-proposal": offered,
        "data-extension-response": server.ok("/reconcile/ail", extend=json.dumps(extend)),
    }
    for name, reply in replies.items():
        validator = Draft7Validator(schemas[name], registry=Registry().with_resources(known))
        assert reply.get("result") != [] and not list(validator.iter_errors(reply)), name


def test_the_reconciler_client_gets_the_answers(server):
    texts = pd.Series(["pyrexia", "knee pain, left", "ASD"])
    found = reconcile(texts, reconciliation_endpoint=f"{server.address}/reconcile/ail")
    assert list(found["id"])[:2] == ["AIL:40", "AIL:23"]
    assert list(found["match"])[::2] == [True, False]
    phones = pd.DataFrame(
        {"name": ["cordless phone with answering machine"], "model": ["kxtg6704b"]}
    )
    url = f"{server.address}/reconcile/shop"
    found = reconcile(
        phones["name"], property_mapping={"Model": phones["model"]}, reconciliation_endpoint=url
    )
    assert (found["id"].item(), found["match"].item()) == ("P02", True)


def test_types_keep_to_their_branches(server):
    assert ask(server, query="ASD", type="AIL:31") == [("AIL:31", True)]
    either = {i for i, _ in ask(server, query="pain", type=["AIL:21", "AIL:22"], limit=9)}
    assert either == {"AIL:21", "AIL:22", "AIL:23", "AIL:24"}
    both = ask(server, query="pain", type=["AIL:20", "AIL:23"], type_strict="all")
    assert both == [("AIL:23", False)]
    assert ask(server, query="fever", type="kblink:entity", limit=1) == [("AIL:40", True)]


def test_an_id_and_a_context_settle_a_query(server):
    assert ask(server, query="AIL:91")[0] == ("AIL:21", True)
    context = [{"pid": "context", "v": "autism spectrum disorder (ASD)"}]
    assert ask(server, query="ASD", properties=context)[0] == ("AIL:31", True)
    assert not any(is_match for _, is_match in ask(server, query="no fever"))


def test_every_suggested_property_can_be_used_in_both_ways(server):
    suggested = server.ok("/reconcile/ail/suggest/property")["result"]
    given = [{"pid": each["id"], "v": "AIL:12"} for each in suggested]
    assert ask(server, query="fever", properties=given)[0] == ("AIL:12", True)
    assert ask(server, query="fever", properties=given[2:])[0] == ("AIL:40", True)
    extend = json.dumps({"ids": ["AIL:21"], "properties": suggested})
    assert server.ok("/reconcile/ail", extend=extend)["rows"]["AIL:21"]["context"] == []


def test_a_row_and_a_decision_give_attributes_alike(server):
    kettle = {"text": "Stainless steel kettle"}
    rows = [kettle | {"brand": "Brightwell"}, kettle | {"attributes": {"brand": "Brightwell"}}]
    first, second = server.ok("/api/shop/map", {"texts": rows})["results"]
    assert first == second and (first["match_id"], first["match_status"]) == ("P04", "accept")
    wide, narrow = kettle | {"entity_ids": ["P04"]}, rows[1] | {"entity_ids": []}
    replies = [
        server.post("/api/shop/decisions", json={"author": "a", "decisions": [each]})
        for each in (wide, narrow)
    ]
    assert [reply.status_code for reply in replies] == [200, 409]


def test_extension_and_preview(server):
    wanted = [{"id": "kblink:parents"}, {"id": "kblink:synonyms"}]
    extend = json.dumps({"ids": ["AIL:21"], "properties": wanted})
    assert server.post("/reconcile/ail", data={"extend": extend}).json()["rows"]["AIL:21"] == {
        "kblink:parents": [{"id": "AIL:20", "name": "Pain"}],
        "kblink:synonyms": [{"str": "Cephalalgia"}],
    }
    page = server.ok("/reconcile/shop")["preview"]["url"].replace("{{id}}", "P03")
    assert "HK-170" in server.get(page.removeprefix(server.address)).text


@pytest.mark.parametrize(
    ("form", "status", "cause"),
    [
        ({"queries": "{"}, 400, "not valid JSON"),
        ({"queries": '{"q": {}}'}, 400, "needs `query`"),
        ({"queries": '{"q": {"query": "a", "limit": 0}}'}, 422, "q.limit"),
        ({"queries": '{"q": {"query": "a", "type": "Q5"}}'}, 400, "The type 'Q5'"),
        ({"queries": '{"q": {"query": "a", "properties": [{"pid": "P17", "v": 1}]}}'}, 400, "P17"),
        ({"queries": json.dumps({n: {"query": "a"} for n in range(1001)})}, 413, "1,000"),
        ({"extend": '{"ids": [], "properties": [{"id": "colour"}]}'}, 400, "'colour'"),
        ({"other": "1"}, 400, "`queries`"),
    ],
)
def test_a_faulty_request_is_refused(server, form, status, cause):
    reply = server.post("/reconcile/ail", data=form)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
