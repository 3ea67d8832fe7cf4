// The list of a batch's texts, with its filters and a selection.

import { button, count, field, fill, h, keyed, menu, percent } from "./dom.js";

const STATES = [
  ["waiting", "Waiting for a person"],
  ["review", "– with a suggestion"],
  ["none", "– where nothing fits"],
  ["accept", "Accepted by kblink"],
  ["decided", "Decided"],
  ["all", "All"],
];
const CONFIDENCES = [["0 1", "Any"], ["0.9 1", "90% or more"], ["0.7 1", "70% or more"], ["0.3 0.7", "30% to 70%"], ["0 0.3", "30% or less"]];

const isDecidable = (entry) => entry.status !== "no mention";
const answerOf = (entry) => entry.names.join(" + ") || (entry.status === "no mention" ? "No mention" : entry.start === null ? "Not in the KB" : entry.status === "decided" ? "Removed" : "No entity");

export function queuePanel({ onFilter, onOpen, onMore, onApprove }) {
  const filter = { state: "waiting", reason: "", least: 0, most: 1, entity: "", text: "" };
  const selected = new Set();
  let entries = [];
  let isFirst = true;

  function change(changes) {
    Object.assign(filter, changes);
    selected.clear();
    onFilter();
  }

  const typed = (key, placeholder) =>
    h("input", { type: "search", placeholder, maxlength: 200, oninput: (event) => change({ [key]: event.target.value.trim() }) });
  const states = menu(STATES, "waiting", (state) => change({ state }));
  const reasons = menu([["", "Any"]], "", (reason) => change({ reason }));
  const confidence = menu(CONFIDENCES, "0 1", (range) => {
    const [least, most] = range.split(" ").map(Number);
    change({ least, most });
  });
  const summary = h("summary", "Filter");
  const filters = h("details.filters", summary, h("div",
    field("Status", states), field("Reason", reasons), field("Confidence", confidence),
    field("Entity", typed("entity", "Its name or id")), field("Text", typed("text", "Any part of it")),
  ));
  const [bar, list] = [h("div.selection"), h("ul.entries")];
  const element = h("section.queue", { "aria-label": "Queue" }, filters, bar, list);

  function show(screen) {
    entries = screen.items;
    for (const item of selected) if (!entries.some((entry) => entry.item === item && isDecidable(entry))) selected.delete(item);
    if (isFirst && screen.batch.task === "link") states.append(h("option", { value: "no mention" }, "Texts with no mention"));
    isFirst = false;
    const counts = Object.entries(screen.progress.reasons).filter(([reason, n]) => n || reason === filter.reason);
    const options = [["", "Any"], ...counts.map(([reason, n]) => [reason, `${reason} (${n.toLocaleString("en")})`])];
    fill(reasons, [...menu(options, filter.reason).children]);
    reasons.value = filter.reason;
    fill(summary, "Filter", h("span.quiet", ` · ${count(screen.total, screen.batch.task === "link" ? "mention" : "text")}${isFiltered() ? ", filtered" : ""}`));
    const more = screen.total > entries.length && entries.length < 1000 && h("li.more", button("Show more", onMore));
    fill(list, entries.map((entry) => line(entry, screen.current?.item)), more);
    drawSelection();
    const current = list.querySelector("[aria-current]")?.parentNode;
    const isHidden = current && (current.offsetTop < list.scrollTop || current.offsetTop + current.offsetHeight > list.scrollTop + list.clientHeight);
    if (isHidden) list.scrollTop = current.offsetTop - list.clientHeight / 2;
  }

  const isFiltered = () => Boolean(filter.state !== "waiting" || filter.reason || filter.entity || filter.text || filter.least || filter.most < 1);

  function line(entry, current) {
    const box = h("input", {
      type: "checkbox",
      tabindex: -1,
      value: entry.item,
      disabled: !isDecidable(entry),
      "aria-label": `Select ${entry.label}`,
      onchange: () => toggle(entry.item),
    });
    const note = entry.held_by ? `${entry.held_by} is here` : entry.status === "decided" ? "✓" : entry.entity_ids.length ? percent(entry.confidence) : "?";
    const content = [
      h("span.label", { dir: "auto" }, entry.label, h("span.quiet", entry.attributes.map((value) => ` · ${value}`))),
      h("span.rows", { "aria-label": entry.rows > 1 && count(entry.rows, "row") }, entry.rows > 1 && `×${entry.rows.toLocaleString("en")}`),
      h("span.answer", entry.reranked && h("span.learnt", { title: "Suggested by your decisions" }, "↻ "), answerOf(entry)),
      h("span.sure", note),
    ];
    // One stop for the Tab key: j and k move within the list.
    const state = { "aria-current": entry.item === current && "true", tabindex: entry.item === current ? 0 : -1 };
    return h("li", box, button(content, () => onOpen(entry.item), state));
  }

  function toggle(item) {
    if (!selected.delete(item) && entries.some((entry) => entry.item === item && isDecidable(entry))) selected.add(item);
    drawSelection();
  }

  function toggleAll(event) {
    selected.clear();
    if (event.target.checked) for (const entry of entries) if (isDecidable(entry)) selected.add(entry.item);
    drawSelection();
    bar.querySelector("input").focus();
  }

  const approve = () => selected.size > 0 && onApprove(entries.filter((entry) => selected.has(entry.item)));

  function drawSelection() {
    for (const box of list.querySelectorAll("input")) box.checked = selected.has(Number(box.value));
    const all = h("input", { type: "checkbox", checked: selected.size > 0, onchange: toggleAll });
    fill(bar, h("label", all, " Select all shown"), selected.size > 0 && keyed(`Approve ${selected.size} selected`, "a", approve, { class: "primary" }));
  }

  /** The item that lies `step` lines from another. */
  const beside = (item, step) => entries[entries.findIndex((entry) => entry.item === item) + step]?.item;

  return { element, filter, show, toggle, approve, beside, isFiltered, unselect: () => selected.clear() };
}
