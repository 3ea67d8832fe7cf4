// Every decision on a KB, with its history. Any can be changed.

import { kbBrowser } from "./browser.js";
import { button, count, field, fill, h, keyed, latestOnly, oneAtATime, say, when } from "./dom.js";
import { itemPanel } from "./item.js";
import { listen } from "./keys.js";
import { outcome, store, undoDecisions, wordsOf } from "./reviewer.js";
import { address, call } from "./server.js";

const PAGE = 100;

export async function decisionsPage(page, kb) {
  const path = `/api/${kb}/decisions`;
  const [load, loadItem] = [latestOnly(call), latestOnly(call)];
  const input = h("input", { type: "search", placeholder: "Text, entity, comment or reviewer", oninput: () => drawList() });
  const [total, list] = [h("p.quiet"), h("ul.entries")];
  const exclusive = oneAtATime(page);
  const undoable = [];
  const undoButton = keyed("Undo", "u", exclusive(undo), { disabled: true });
  const item = itemPanel({ onDecide: exclusive(decide), onBrowse: (id) => browser.open(id) });
  const browser = kbBrowser(kb, { onChoose: item.choose, onLeave: item.focus });
  let records = [];
  let current = null;

  const subject = ({ text, context, start, end, attributes }) => ({ text, context, start, end, attributes });
  const isCurrent = (record) => current && JSON.stringify(subject(record)) === JSON.stringify(subject(current));

  async function drawList(offset = 0) {
    const reply = await load(address(path, { q: input.value, offset, limit: PAGE }));
    if (!reply) return;
    records = [...records.slice(0, offset), ...reply.results];
    fill(total, count(reply.total, "text"));
    fill(list, records.map(line), records.length < reply.total && h("li.more", button("Show more", () => drawList(records.length))));
  }

  function line(record) {
    const content = [
      h("span.label", { dir: "auto" }, wordsOf(record)),
      h("span.rows", record.author),
      h("span.answer", outcome(record)),
      h("span.sure", when(record.decided_at)),
    ];
    return h("li", button(content, () => open(record), { "aria-current": isCurrent(record) && "true" }));
  }

  async function open(record) {
    const reply = await loadItem(`/app/${kb}/item`, subject(record));
    if (!reply) return;
    item.show((current = reply.current));
    item.focus();
    list.querySelectorAll("li:not(.more) button").forEach((each, at) => (each.ariaCurrent = isCurrent(records[at]) ? "true" : null));
  }

  async function decide(entity_ids, comment) {
    const changed = current;
    const record = await store(path, [{ ...subject(changed), entity_ids, comment, replaces: changed.version }]);
    if (record) undoable.push(record);
    await redraw(changed, record && "Saved.");
  }

  async function undo() {
    const record = undoable.pop();
    await undoDecisions(kb, record.decided_at);
    await redraw(record, "Undone.");
  }

  async function redraw(record, said) {
    undoButton.disabled = !undoable.length;
    say(said);
    await drawList();
    await open(record);
  }

  listen((key) => {
    const step = { j: 1, k: -1 }[key];
    const next = step && records[records.findIndex(isCurrent) + step];
    const action = next ? () => open(next) : { "/": browser.focus, u: () => undoButton.click() }[key];
    return action ? (action(), true) : item.key(key);
  });
  document.title = `Decisions on ${kb} · kblink`;
  page.classList.add("wide");
  await drawList();
  item.show(null, h("div.ending", h("p.quiet", records.length ? "Open a decision to see its history, or to change it." : "Nothing has been decided yet.")));
  const queue = h("section.queue", { "aria-label": "Decisions" }, h("div.filters", field("Find", input)), h("div.selection", total, undoButton), list);
  fill(page, h("h1.unseen", `Decisions on ${kb}`), h("div.review", item.element, queue, browser.element));
}
