// The page of one batch: its queue or its spot check, the text to decide, and the KB.

import { kbBrowser } from "./browser.js";
import { ask, button, count, field, fill, h, keyed, latestOnly, menu, percent, say, showProblem } from "./dom.js";
import { itemPanel } from "./item.js";
import { listen } from "./keys.js";
import { queuePanel } from "./queue.js";
import { author, outcome, store, wordsOf } from "./reviewer.js";
import { call, finished } from "./server.js";

const FORMATS = [["xlsx", "Excel"], ["csv", "CSV"], ["tsv", "TSV"], ["parquet", "Parquet"], ["jsonl", "JSON Lines"], ["sssom.tsv", "SSSOM mappings"]];

export async function reviewPage(page, kb, id, isCheck) {
  const path = `/app/${kb}/batches/${id}`;
  const undoable = [];
  let skipped = [];
  let listed = 50;
  let screen = null;
  let isBusy = false;

  /** Runs one action at a time, so that no key acts on a text that is not on the screen yet. */
  const exclusive = (action) => async (...values) => {
    if (isBusy) return;
    isBusy = true;
    page.setAttribute("aria-busy", "true");
    showProblem(null);
    try {
      await action(...values);
    } finally {
      isBusy = false;
      page.removeAttribute("aria-busy");
    }
  };

  const open = exclusive((place) => draw(place));
  const skip = exclusive(async () => {
    const { item } = screen.current;
    const next = following();
    skipped = [...skipped.filter((other) => other !== item), item];
    undoable.push({ show: { item }, changes: [] });
    await draw(next, "Skipped.");
  });
  const item = itemPanel({
    onDecide: exclusive(decide),
    onSkip: !isCheck && skip,
    onBrowse: (entity) => browser.open(entity),
    onSpan: (start, end) => open({ item: screen.current.item, start, end }),
  });
  const browser = kbBrowser(kb, { onChoose: item.choose, onLeave: item.focus });
  const queue = queuePanel({
    onFilter: () => draw(null, "", false),
    onOpen: (item) => open({ item }),
    onMore: () => ((listed = Math.min(1000, listed + 200)), open(screen.current && here())),
    onApprove: exclusive(approveAll),
  });
  const [title, progress, last, work, check] = [h("h1"), h("div.progress"), h("span.last"), h("div"), h("section.check", { "aria-label": "Spot check" })];
  const undoButton = keyed("Undo", "u", exclusive(undo));
  const other = isCheck ? ["", "Back to the queue"] : ["/check", "Spot check"];
  const tools = h("div.actions", undoButton, h("a.button", { href: `#/${kb}/batch/${id}${other[0]}` }, other[1]), button("Download", download));
  const newer = h("div.newer");
  const fetchScreen = latestOnly(call);

  const here = () => (({ item, start, end }) => ({ item, start, end }))(screen.current);

  /** The line below the current one if the reviewer has moved down the list, else null for the first. */
  function following() {
    const next = queue.beside(screen.current.item, 1);
    const staysListed = ["decided", "all"].includes(queue.filter.state);
    const hasMoved = staysListed || queue.beside(screen.current.item, -1) !== undefined;
    return !isCheck && hasMoved && next !== undefined && !screen.items.some((entry) => entry.held_by) ? { item: next } : null;
  }

  async function draw(show = null, said = "", takesFocus = true) {
    const mode = isCheck ? "spot check" : "queue";
    const drawn = await fetchScreen(`${path}/screen`, { ...queue.filter, author: author(), mode, skipped, count: listed, show });
    if (!drawn || !page.isConnected) return;
    if (!screen) fill(page, h("div.bar", title, progress, last, tools), newer, work, h("div.review", item.element, isCheck ? check : queue.element, browser.element));
    screen = drawn;
    const { batch, progress: { waiting, done }, release } = screen;
    const noun = batch.task === "link" ? "mention" : "text";
    document.title = `${batch.name} · kblink`;
    fill(title, batch.name);
    fill(progress,
      h("progress", { "aria-label": "Rows reviewed", value: waiting.rows ? done.rows : 1, max: done.rows + waiting.rows || 1 }),
      h("span", `${count(waiting.texts, noun)} left`, h("span.quiet", ` in ${count(waiting.rows, "row")} · ${done.texts.toLocaleString("en")} decided`)),
    );
    fill(newer, batch.release && batch.release !== release && batch.has_file && [
      `These answers are from release ${batch.release}, and ${release} is live. Your decisions hold in both. `,
      button(`Answer again with ${release}`, answerAgain, { class: "link" }),
    ]);
    if (isCheck) drawCheck(screen.check);
    else queue.show(screen);
    item.show(screen.current, ending());
    undoButton.disabled = !undoable.length;
    if (said) {
      fill(last, said);
      say(said);
    }
    if (takesFocus) item.focus();
  }

  function ending() {
    if (!isCheck && queue.isFiltered()) return h("div.ending", h("h2", { tabindex: -1 }, "Nothing passes this filter"));
    const heading = isCheck ? "No accepted row is left to check" : "Nothing is waiting";
    return h("div.ending", h("h2", { tabindex: -1 }, heading), h("p", "Every decision is saved."), button("Download the answers", download, { class: "primary" }));
  }

  function drawCheck({ accepted, checked, right, interval }) {
    fill(check,
      h("h2", "Spot check"),
      h("p", `kblink accepted ${count(accepted, "row")} by itself. They are drawn here at random. Approve each that is right, and correct each that is not.`),
      checked > 0 && [
        h("p.figure", `${percent(right / checked)} right`),
        h("p", `${right} of ${count(checked, "row")}. With 95% confidence, between ${percent(interval[0])} and ${percent(interval[1])} of all accepted rows are right.`),
      ],
      h("p.quiet", "Check about 100 rows, and fix that number before you start. A drawn row whose text is decided counts by itself. None can be skipped, as that would flatter the figure."),
    );
  }

  /** Stores changes, each of which has a place, its ids and what to restore on undo. Says what was saved. */
  async function save(changes) {
    const decisions = changes.map(({ place, entity_ids, comment, replaces }) => ({ ...place, entity_ids, comment, replaces }));
    const byDecision = new Map(decisions.map((decision, at) => [decision, changes[at]]));
    const record = await store(`${path}/decisions`, decisions);
    if (!record) return "";
    const saved = decisions.map((decision) => ({ ...byDecision.get(decision), time: record.decided_at }));
    undoable.push({ show: saved[0].place, changes: saved });
    return `Saved: ${saved.length > 1 ? count(saved.length, "decision") : `${wordsOf(record)} → ${outcome(record)}`}`;
  }

  async function decide(ids, comment) {
    const { decision, version, start, end } = screen.current;
    const holds = decision && (decision.current_ids.length || !decision.entity_ids.length);
    const before = { entity_ids: holds ? decision.current_ids : null, comment: decision?.comment ?? "" };
    const place = here();
    const isListed = screen.items.some((entry) => entry.item === place.item && entry.start === start && entry.end === end);
    const next = ids === null || (start !== null && !isListed) ? place : following();
    const said = await save([{ place, entity_ids: ids, comment, replaces: version, before }]);
    if (said) browser.clear();
    await draw(said ? next : place, said);
  }

  async function approveAll(entries) {
    const changes = entries.map(({ item, start, end, entity_ids, comment, version, status }) => {
      const before = { entity_ids: status === "decided" ? entity_ids : null, comment };
      return { place: { item, start, end }, entity_ids, comment, replaces: version, before };
    });
    const said = await save(changes);
    if (said) queue.unselect();
    await draw(null, said);
  }

  async function undo() {
    const step = undoable.at(-1);
    if (!step) return;
    const decisions = step.changes.map((change) => ({ ...change.place, ...change.before, replaces: change.time }));
    const record = decisions.length && (await store(`${path}/decisions`, decisions));
    undoable.pop();
    skipped = skipped.filter((item) => item !== step.show.item);
    // Undoing an earlier step on the same text will replace this record.
    const undone = new Set(step.changes.map((change) => JSON.stringify(change.place)));
    for (const change of undoable.flatMap((earlier) => earlier.changes)) {
      if (record && undone.has(JSON.stringify(change.place))) change.time = record.decided_at;
    }
    await draw(step.show, record === null ? "Not undone." : "Undone.");
  }

  async function download() {
    const own = screen.batch.name.split(".").at(-1).toLowerCase();
    const format = menu(FORMATS, FORMATS.some(([value]) => value === own) ? own : "xlsx");
    const has = screen.batch.has_file ? "Your file, with the answers added as columns." : "The file has moved or changed, so this has only its texts, with the answers.";
    const left = screen.progress.waiting.rows > 0 && h("p", `Still waiting: ${count(screen.progress.waiting.rows, "row")}. They get the best guess, with the status “review” or “none”.`);
    if ((await ask("Download", [h("p", has), left, field("Format", format)], [["ok", "Download"], ["", "Cancel"]])) !== "ok") return;
    const job = await finished(await call(`${path}/downloads`, { format: format.value }), work, "Writing the file");
    h("a", { href: `/app/jobs/${job.id}/file`, download: true }).click();
  }

  async function answerAgain() {
    const job = await finished(await call(`${path}/again`, {}), work, "Answering");
    if (page.isConnected) location.hash = `#/${kb}/batch/${job.result.batch}`;
  }

  const move = (step) => {
    const next = screen.current && queue.beside(screen.current.item, step);
    if (next != null) open({ item: next });
  };
  const keys = { "/": browser.focus, u: () => undoButton.click() };
  const queueKeys = { s: () => screen.current && skip(), j: () => move(1), k: () => move(-1), x: () => queue.toggle(screen.current?.item), a: queue.approve };
  listen((key) => {
    const action = screen && (keys[key] ?? (!isCheck && queueKeys[key]));
    return action ? (action(), true) : Boolean(screen) && item.key(key);
  });
  page.classList.add("wide");
  fill(page, h("p.working", "Opening the batch…"));
  await open(null);
}
