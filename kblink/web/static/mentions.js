// A text with its mentions highlighted, in which the reviewer can mark another.

import { button, fill, h } from "./dom.js";

/** Offsets count code points, as the server's do. `onSpan` is given a start and an end to open. */
export function markedText(view, onSpan) {
  const characters = [...view.text];
  const slice = (start, end) => characters.slice(start, end).join("");
  const isCurrent = (mention) => mention.start === view.start && mention.end === view.end;
  const known = view.mentions ?? [];
  const mentions = view.start === null || known.some(isCurrent) ? known : [...known, { start: view.start, end: view.end, status: "review" }];

  const cuts = [...new Set([0, characters.length, ...mentions.flatMap((m) => [m.start, m.end])])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((end, at) => {
    const start = cuts[at];
    const covering = mentions.filter((m) => m.start <= start && end <= m.end);
    const mention = covering.find(isCurrent) ?? covering.at(-1);
    if (!mention) return slice(start, end);
    const note = end === mention.end && mention.name && mention.assertion !== "affirmed" ? mention.assertion : null;
    const attributes = { class: kind(mention), "aria-current": isCurrent(mention) && "true", "data-assertion": note, title: mention.name };
    return h("mark", { ...attributes, onclick: () => getSelection().isCollapsed && onSpan?.(mention.start, mention.end) }, slice(start, end));
  });
  const text = h("div.document", { tabindex: 0, role: "region", "aria-label": "The text", dir: "auto", onmouseup: takeSelection }, pieces);
  requestAnimationFrame(() => {
    const current = text.querySelector("[aria-current]");
    if (current) text.scrollTop = current.offsetTop - text.clientHeight / 2;
  });
  if (!onSpan) return text;

  function takeSelection() {
    const selection = getSelection();
    if (selection.isCollapsed || !text.contains(selection.anchorNode) || !text.contains(selection.focusNode)) return;
    const range = selection.getRangeAt(0);
    const before = new Range();
    before.setStart(text, 0);
    before.setEnd(range.startContainer, range.startOffset);
    const words = range.toString();
    const start = [...before.toString()].length + words.length - words.trimStart().length;
    if (words.trim() && !view.is_marked) onSpan(toEdge(start, -1), toEdge(start + [...words.trim()].length, 1));
  }

  /** The nearest edge of a word, in one direction. Scripts without spaces have no letter case. */
  function toEdge(at, step) {
    const isInWord = (character = "") => /[\p{Lu}\p{Ll}\p{M}\d]/u.test(character);
    while (isInWord(characters[at - 1]) && isInWord(characters[at])) at += step;
    return at;
  }

  const places = h("span.places", { role: "status" });
  const input = h("input", { placeholder: "Or type its words (w), and press Enter", "aria-label": "Words of a mention to add" });
  function findTyped(event) {
    event.preventDefault();
    const pattern = input.value.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
    const found = [...(pattern ? view.text.matchAll(new RegExp(pattern, "giu")) : [])].slice(0, 20).map((match) => {
      const start = [...view.text.slice(0, match.index)].length;
      return [start, start + [...match[0]].length];
    });
    if (found.length === 1) return onSpan(...found[0]);
    const choices = found.map(([start, end]) => button(`…${slice(Math.max(0, start - 15), end + 15)}…`, () => onSpan(start, end)));
    fill(places, choices.length ? ["Which one? ", choices] : "The text does not have these words.");
    choices[0]?.focus();
  }

  const list = mentions.map((mention) => {
    const said = [mention.name ?? (mention.decided ? "removed" : "no entity"), mention.name && mention.assertion !== "affirmed" && mention.assertion];
    const label = `${slice(mention.start, mention.end)} → ${said.filter(Boolean).join(", ")}`;
    return h("li", button(label, () => onSpan(mention.start, mention.end), { class: "link" }));
  });
  return [
    text,
    !view.is_marked && h("form.adding", { onsubmit: findTyped }, h("span.quiet", "To add a mention, select its words."), input, places),
    list.length > 0 && h("details", h("summary", `All ${list.length} in this text`), h("ul.plain", list)),
  ];
}

function kind({ status, decided }) {
  if (status === "none") return decided ? "removed" : "none";
  return status === "accept" ? "accept" : "doubt";
}
