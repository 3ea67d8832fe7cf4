// The page of one batch: its queue or its spot check, the text to decide, and the KB.

import { kbBrowser } from "./browser.js";
import { ask, button, count, field, fill, h, keyed, latestOnly, menu, oneAtATime, percent, say } from "./dom.js";
import { itemPanel } from "./item.js";
import { listen } from "./keys.js";
import { queuePanel } from "./queue.js";
import { author, outcome, store, undoDecisions, wordsOf } from "./reviewer.js";
import { call, finished } from "./server.js";

const FORMATS = [["xlsx", "Excel"], ["csv", "CSV"], ["tsv", "TSV"], ["parquet", "Parquet"], ["jsonl", "JSON Lines"], ["sssom.tsv", "SSSOM mappings"]];

export async function reviewPage(page, kb, id, isCheck) {
  const path = `/app/${kb}/batches/${id}`;
  const undoable = [];
  let skipped = [];
  let listed = 50;
  let screen = null;

  const exclusive = oneAtATime(page);
  const open = exclusive((place) => draw(place));
  const skip = exclusive(async () => {
    const { item } = screen.current;
    const next = following();
    skipped = [...skipped.filter((other) => other !== item), item];
    undoable.push({ show: { item } });
    await draw(next, "Skipped.");
  });
  const item = itemPanel({
    onDecide: exclusive(decide),
    onSkip: !isCheck && skip,
    onBrowse: (entity) => browser.open(entity),
    onSpan: (start, end) => open({ item: screen.current.item, start, end }),
  });
  const browser = kbBrowser(kb, { onChoose: item.choose, onLeave: item.focus, under: () => screen?.batch.under });
  const queue = queuePanel({
    onFilter: () => draw(null, "", false),
    onOpen: (item) => open({ item }),
    onMore: () => ((listed = Math.min(1000, listed + 200)), open(screen.current && here())),
    onApprove: exclusive(approveAll),
  });
  const [title, progress, last, work, check] = [h("h1"), h("div.progress"), h("span.last"), h("div"), h("section.check", { "aria-label": "Spot check" })];
  const undoButton = keyed("Undo", "u", exclusive(undo));
  const other = isCheck ? ["", "Back to the queue"] : ["/check", "Spot check"];
  const tools = h("div.actions", undoButton, h("a.button", { href: `#/${kb}/batch/${id}${other[0]}` }, other[1]), keyed("Download", "d", download));
  const newer = h("div.newer");
  const fetchScreen = latestOnly(call);

  const placeOf = ({ item, start, end }) => ({ item, start, end });
  const here = () => placeOf(screen.current);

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
      h("progress", { "aria-label": "Rows reviewed", value: done.rows || Number(!waiting.rows), max: done.rows + waiting.rows || 1 }),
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
      h("p.quiet", "Decide beforehand how many to check: 100 is a good number. Rows whose text you have already decided are counted for you. None can be skipped, as that would flatter the figure."),
    );
  }

  /** Stores decisions, and says what was saved. */
  async function save(decisions) {
    const record = await store(`${path}/decisions`, decisions);
    if (!record) return "";
    undoable.push({ show: placeOf(decisions[0]), time: record.decided_at });
    return `Saved: ${decisions.length > 1 ? count(decisions.length, "decision") : `${wordsOf(record)} → ${outcome(record)}`}`;
  }

  async function decide(ids, comment) {
    const place = here();
    const isListed = screen.items.some((entry) => entry.item === place.item && entry.start === place.start && entry.end === place.end);
    const next = ids === null || (place.start !== null && !isListed) ? place : following();
    const said = await save([{ ...place, entity_ids: ids, comment, replaces: screen.current.version }]);
    if (said) browser.clear();
    await draw(said ? next : place, said);
  }

  async function approveAll(entries) {
    const open = entries.filter((entry) => entry.status !== "decided");
    const doubts = [
      [open.filter((entry) => entry.entity_ids.length && entry.confidence < 0.5).length, "less than 50% sure"],
      [open.filter((entry) => !entry.entity_ids.length).length, `no suggestion, to be saved as “${screen.batch.task === "link" ? "Removed" : "Not in the KB"}”`],
    ].filter(([n]) => n);
    const content = h("ul", doubts.map(([n, what]) => h("li", `${n.toLocaleString("en")}: ${what}`)));
    if (doubts.length && (await ask(`Approve ${count(entries.length, "text")}?`, content, [["ok", "Approve"], ["", "Cancel"]])) !== "ok") return;
    const said = await save(entries.map((entry) => ({ ...placeOf(entry), entity_ids: entry.entity_ids, comment: entry.comment, replaces: entry.version })));
    if (said) queue.unselect();
    await draw(null, said);
  }

  async function undo() {
    const step = undoable.at(-1);
    if (!step) return;
    try {
      if (step.time) await undoDecisions(kb, step.time);
    } catch (error) {
      if (error.status) undoable.pop(); // It was refused, and would be again.
      throw error;
    }
    undoable.pop();
    skipped = skipped.filter((item) => item !== step.show.item);
    await draw(step.show, "Undone.");
  }

  async function download() {
    const own = screen.batch.name.split(".").at(-1).toLowerCase();
    const format = menu(FORMATS, ["parquet", "jsonl"].includes(own) ? own : "xlsx");
    const has = screen.batch.has_file ? `Your file, with the answers added as columns${screen.batch.task === "link" ? ", and one row for each mention" : ""}.` : "The file has moved or changed, so this has only its texts, with the answers.";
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
  const keys = { "/": browser.focus, d: download, u: () => undoButton.click() };
  const queueKeys = { s: () => screen.current && skip(), j: () => move(1), k: () => move(-1), x: () => queue.toggle(screen.current?.item), a: queue.approve };
  listen((key) => {
    const action = screen && (keys[key] ?? (!isCheck && queueKeys[key]));
    return action ? (action(), true) : Boolean(screen) && item.key(key);
  });
  page.classList.add("wide");
  fill(page, h("p.working", "Opening the batch…"));
  await open(null);
}
