import http.client

import pytest

from kblink import KblinkError

TOKEN = "a-secret-for-the-tests"
DECISION = {"author": "a", "decisions": [{"text": "forged", "entity_ids": []}]}
REFINE = "http://127.0.0.1:3333"


@pytest.mark.parametrize("host", ["other.test", "127.0.0.1.other.test", "localhost@other.test", ""])
def test_a_name_that_is_not_this_machines_is_refused(server, host):
    assert server.get("/api/ail/decisions", headers={"host": host}).status_code == 400


@pytest.mark.parametrize("origin", ["http://other.test", "null", REFINE])
def test_another_site_neither_reads_nor_decides(server, origin):
    read = server.get("/api/ail/decisions", headers={"origin": origin})
    wrote = server.post("/api/ail/decisions", json=DECISION, headers={"origin": origin})
    assert (read.status_code, wrote.status_code) == (403, 403)
    assert "access-control-allow-origin" not in read.headers
    assert server.ok("/api/ail/decisions")["total"] == 0


def test_only_openrefine_may_call_the_reconciliation_service(server):
    for method in ("GET", "OPTIONS"):
        reply = server.request(method, "/reconcile/ail", headers={"origin": REFINE})
        assert reply.ok and reply.headers["access-control-allow-origin"] == REFINE
    assert server.get("/reconcile/ail", headers={"origin": "http://other.test"}).status_code == 403
    assert server.get("/reconcile/ail?callback=steal").text.startswith("{")
    assert server.get("/").headers["content-security-policy"].endswith("frame-ancestors 'none'")


@pytest.mark.parametrize(("path", "megabytes"), [("/api/ail/map", 10), ("/app/ail/uploads", 200)])
def test_a_large_body_is_refused_before_it_is_sent(server, path, megabytes):
    connection = http.client.HTTPConnection(server.address.removeprefix("http://"), timeout=60)
    connection.request("PUT", path, headers={"content-length": str(megabytes * 2**20 + 1)})
    reply = connection.getresponse()
    assert reply.status == 413 and f"{megabytes} MB" in reply.read().decode()
    connection.close()


def test_a_body_with_no_stated_length_is_limited_too(server):
    chunks = (b" " * 2**20 for _ in range(11))
    headers = {"content-type": "application/json"}
    assert server.post("/api/ail/map", data=chunks, headers=headers).status_code == 413


@pytest.mark.parametrize(
    "name", ["../../kblink.toml.csv", "C:\\notes\\..\\a\0\n.CSV", "x" * 999 + ".csv"]
)
def test_an_uploads_name_is_no_path(server, name):
    before = {path for path in server.place.root.parent.rglob("*") if path.is_file()}
    upload = server.put("/app/ail/uploads", params={"file": name}, data="text\nfever\n").json()[
        "id"
    ]
    made = {path for path in server.place.root.parent.rglob("*") if path.is_file()} - before
    folder = server.place.root / "uploads" / upload
    assert made == {folder / "table.csv", folder / "upload.json"}


def test_an_upload_that_is_no_table_is_refused(server):
    refused = server.put("/app/ail/uploads?file=scan.pdf", data="%PDF")
    assert refused.status_code == 400 and "not a table format" in refused.text
    upload = server.put("/app/ail/uploads?file=may.xlsx", data="no workbook").json()["id"]
    problem = server.ok(f"/app/ail/uploads/{upload}/preview", {})["problem"]
    assert problem.startswith("may.xlsx is not a readable XLSX file")


def test_another_address_needs_a_token(built, monkeypatch):
    monkeypatch.delenv("KBLINK_TOKEN", raising=False)
    with pytest.raises(KblinkError, match="needs a token"):
        built.run("serve", "--host", "0.0.0.0")


def test_with_a_token_nothing_is_answered_without_it(built, serve, tmp_path):
    with serve(built.copy(tmp_path / "copy"), "--token", TOKEN) as server:
        for path in ("/api/ail/search?q=fev", "/reconcile/ail", "/app/kbs", "/openapi.json"):
            assert server.get(path).status_code == 401
            assert server.get(path, headers={"authorization": "Bearer wrong é"}).status_code == 401
            assert server.get(
                path, headers={"authorization": f"Bearer {TOKEN}", "host": "kb.test"}
            ).ok
            assert server.get(path, auth=("anyone", TOKEN)).ok
        assert server.ok("/health") == {"status": "ok"}
        assert server.get("/api/ail/decisions", params={"token": TOKEN}).status_code == 401
        suggest = server.ok("/reconcile/ail", token=TOKEN)["suggest"]["entity"]["service_path"]
        assert server.ok(f"/reconcile/ail{suggest}", prefix="fev")["result"]
        server.post("/app/session", headers={"authorization": f"Bearer {TOKEN}"})
        assert server.ok("/health")["releases"] == {"ail": "r1"}
