"""The review app, driven in Chromium."""

import shutil

import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

from benchmarks.serve import chromium

MARKUP = '<img src=x onerror="document.title=1"> rash'
NOTE = "🙂 She has no fever. Her noggin hurts, with knee pain."


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=30_000)
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, server):
    """Opens the app as a reviewer. No page may fail, or ask another server for anything."""
    faults, contexts = [], []

    def visit(author="reviewer-a", file=None):
        contexts.append(browser.new_context())
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(server.address) or faults.append(r.url))
        if author:
            page.add_init_script(f"localStorage.author = '{author}'")
        page.goto(server.address)
        if file:
            page.get_by_role("link", name=file).click()
            settled(page)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def settled(page):
    page.wait_for_selector("main:not([aria-busy]) .item h2")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def title(page):
    return page.locator(".item h2")


def answered(server, task, name, texts, *options):
    pl.DataFrame({"text": texts}).write_csv(path := server.place.root / name)
    server.place.run(task, "ail", "--input", path, *options)
    return name


def downloaded(page, tmp_path, extension):
    page.get_by_role("button", name="Download", exact=True).click()
    page.get_by_label("Format").select_option(extension)
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name="Download").click()
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    return path


def test_a_workbook_from_upload_to_download_by_keyboard(visit, tmp_path):
    texts = ["ASD"] * 6 + ["=parking ticket"] * 5 + ["zzz"] * 2 + [MARKUP, "fever"]
    with xlsxwriter.Workbook(tmp_path / "May <b>.xlsx", {"strings_to_formulas": False}) as book:
        book.add_worksheet("About").write_column(0, 0, ["Made in May", "by the ward"])
        sheet = book.add_worksheet("Visits")
        sheet.write_column(0, 0, ["Visit", *(f"V{n}" for n in range(len(texts)))])
        sheet.write_column(0, 1, ["Complaint", *texts])
    page = visit(author=None)
    page.set_input_files("input[type=file]", tmp_path / "May <b>.xlsx")
    expect(page.get_by_label("Sheet")).to_have_value("Visits")
    expect(page.get_by_label("Column with the texts")).to_have_value("Complaint")
    page.get_by_role("button", name="Find the answers").click()
    settled(page)
    expect(title(page)).to_have_text("=parking ticket")
    expect(page.locator(".progress")).to_contain_text("4 texts left in 14 rows")

    page.keyboard.press("n")
    page.get_by_label("Your name").fill("reviewer-c")
    press(page, "Enter")
    expect(title(page)).to_have_text("ASD")
    for said in ("Entities share this name", "Visit V0", "A hole in the wall", "A kind ofAilment"):
        expect(page.locator(".item")).to_contain_text(said)
    press(page, "1", "u", "c")
    page.keyboard.type("from the letter")
    press(page, "Enter", "2")
    expect(title(page)).to_have_text("zzz")
    press(page, "s")
    expect(title(page)).to_have_text(MARKUP)
    press(page, "j", "/")
    page.keyboard.type("sleep dist")
    for key, focused, opened in [
        ("ArrowDown", "Choose Sleep disturbance", 0),
        ("ArrowRight", "Choose Sleep disturbance", 1),
        ("ArrowDown", "Choose Hypersomnia", 1),
    ]:
        page.keyboard.press(key)
        expect(page.locator(".opened")).to_have_count(opened)
        expect(page.get_by_role("button", name=focused)).to_be_focused()
    press(page, "Enter")
    expect(page.locator(".progress")).to_contain_text("1 text left")

    path = downloaded(page, tmp_path, "xlsx")
    table = pl.read_excel(path).unique("Complaint", keep="first", maintain_order=True)
    assert path.name.endswith("-reviewed.xlsx") and table["Visit"][0] == "V0"
    assert table.drop("Visit").filter(pl.col("Complaint") != MARKUP)[:, :2].rows() == [
        ("ASD", "AIL:31"), ("=parking ticket", None), ("zzz", "AIL:12"), ("fever", "AIL:40"),
    ]  # fmt: skip
    assert "ManualMappingCuration" in downloaded(page, tmp_path, "sssom.tsv").read_text()

    page.get_by_role("link", name="Decisions").click()
    page.get_by_label("Find").fill("letter")
    expect(page.locator(".entries li")).to_have_count(1)
    page.locator(".entries button").click()
    history = page.locator(".history li")
    expect(history).to_contain_text(
        ["Autism spectrum disorder (from the letter)", "Taken back", "reviewer-c: Atrial"]
    )
    page.keyboard.press("n")
    expect(history.first).to_contain_text("Not in the KB")
    settled(page)
    page.keyboard.press("u")
    expect(history.first).to_contain_text("Autism spectrum disorder (from the letter)")


def test_two_reviewers_do_not_overwrite_each_other(visit, server):
    file = answered(server, "map", "shared.csv", ["qwerty", "qwerty", "uiop"])
    first, second = visit("reviewer-a", file), visit("reviewer-b", file)
    expect(title(second)).to_have_text("uiop")
    second.get_by_role("button", name="qwerty").click()
    expect(title(second)).to_have_text("qwerty")
    press(first, "n", "/")
    press(second, "/")
    second.keyboard.type("fever")
    second.get_by_role("button", name="Choose Fever").click()
    expect(second.get_by_role("dialog")).to_contain_text("Not in the KB, by reviewer-a")
    assert server.place.open().map("qwerty").match_id is None
    second.get_by_role("button", name="Replace with mine").click()
    expect(second.locator(".last")).to_contain_text("Saved")
    assert server.place.open().map("qwerty").match_id == "AIL:40"


def test_several_entities_a_filter_and_a_selection(visit, server):
    texts = ["fever/insomnia"] * 30 + ["no headache", "denies diabetes", "lorem ipsum"]
    page = visit(file=answered(server, "map", "lists.csv", texts))
    page.get_by_text("Filter").click()
    page.get_by_label("Reason").select_option("Several concepts")
    expect(page.locator(".entries li")).to_have_count(1)
    page.get_by_role("button", name="Approve all 2").click()
    settled(page)
    parts = server.place.open().map("fever/insomnia").match_parts
    assert {(part["id"], part["confidence"]) for part in parts} == {("AIL:40", 1), ("AIL:11", 1)}
    page.get_by_label("Reason").select_option("Denied, doubted or about a relative")
    expect(page.locator(".entries li")).to_have_count(2)
    page.get_by_label("Select all shown").check()
    press(page, "a")
    expect(page.locator(".progress")).to_contain_text("1 text left")
    press(page, "u")
    expect(page.locator(".progress")).to_contain_text("3 texts left")
    page.get_by_label("Reason").select_option("Nothing fits well")
    expect(page.locator(".entries li")).to_have_count(1)
    page.get_by_label("Select all shown").check()
    page.keyboard.press("a")
    expect(page.get_by_role("dialog")).to_contain_text("1: no suggestion")


def test_a_batch_of_one_branch_is_searched_and_decided_within_it(visit, server):
    page = visit(file=answered(server, "map", "pains.csv", ["xyzzy"], "--under", "AIL:20"))
    page.get_by_role("button", name="Choose Ailment").click()
    expect(page.locator("#problem")).to_contain_text("Ailment is outside the batch's branch")
    page.get_by_label("Search the KB").fill("h")
    expect(page.locator(".entities .name")).to_have_text(["Headache"])


def test_a_decision_reranks_a_similar_text(visit, server):
    texts = ["burning up all over"] * 2 + ["burning up all over again"]
    page = visit(file=answered(server, "map", "similar.csv", texts))
    press(page, "/")
    page.keyboard.type("pyrex")
    page.get_by_role("button", name="Choose Fever").click()
    expect(title(page)).to_have_text("burning up all over again")
    expect(page.locator(".ticked")).to_contain_text("Fever")
    expect(page.locator(".standing")).to_contain_text(
        'a reviewer chose this for "burning up all over"'
    )


def test_mentions_are_removed_changed_and_added(visit, server, tmp_path):
    page = visit(file=answered(server, "link", "notes.csv", [NOTE, "All is well."]))
    page.get_by_text("Filter").click()
    page.get_by_label("Status").select_option("all")
    expect(page.locator("mark")).to_have_text(["fever", "knee pain"])
    expect(page.locator("mark").first).to_have_attribute("data-assertion", "negated")
    page.locator("mark").first.click()
    settled(page)
    press(page, "n")
    expect(title(page)).to_have_text("knee pain")
    for words, entity in [(None, "Left knee pain"), ("NOGGIN hurts", "Headache")]:
        if words:
            page.get_by_role("button", name="knee pain Left").click()
            settled(page)
            page.get_by_label("Words of a mention to add").fill(words)
            press(page, "Enter")
            expect(title(page)).to_have_text("noggin hurts")
        page.get_by_label("Search the KB").fill(entity)
        page.get_by_role("button", name=f"Choose {entity}").click()
        expect(page.locator(".last")).to_contain_text(entity)
    table = pl.read_csv(downloaded(page, tmp_path, "csv"))
    expected = [("fever", None), ("noggin hurts", "AIL:21"), ("knee pain", "AIL:23")]
    assert table["mention", "match_id"].rows() == expected
    assert [(k.mention, k.match_id) for k in server.place.open().link(NOTE)] == expected


def test_a_spot_check_in_a_narrow_window(visit, server):
    texts = ["Hypersomnia", "Beta thalassemia", "Insulin resistance", "Type 1 diabetes"]
    page = visit(file=answered(server, "map", "sure.csv", texts))
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_role("link", name="Spot check").click()
    expect(page.locator(".check")).to_contain_text("accepted 4 rows")
    press(page, "Enter", "n", "Enter", "Enter")
    expect(page.locator(".check")).to_contain_text(
        "3 of 4 rows. With 95% confidence, between 30% and 95%"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_large_file_is_shown_and_downloaded_with_its_other_columns(visit, server, tmp_path):
    table = pl.DataFrame({"Ward": ["Nord é", "Süd"] * 1500, "Said": "glorp", "Note": "-" * 80})
    table.write_csv(path := server.place.root / "large.csv")
    server.place.run("map", "ail", "--input", path, "--column", "Said")
    page = visit(file=path.name)
    expect(page.locator(".item")).to_contain_text("Ward Nord é")
    assert pl.read_parquet(downloaded(page, tmp_path, "parquet"))[table.columns].equals(table)
