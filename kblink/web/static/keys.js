// Single-key shortcuts, which a user of speech input or of a screen reader can switch off.

import { ask, facts, h } from "./dom.js";

const KEYS = [
  ["Enter", "Approve the suggestion, or what is ticked"],
  ["1 to 9", "Choose that candidate"],
  ["n", "Not in the KB; for a mention, remove it"],
  ["s", "Skip"],
  ["u", "Undo"],
  ["/", "Search the KB; then ↓ and ↑ to move, → to open, Enter to choose, Esc to go back"],
  ["m", "Several entities: 1 to 9 and the search then tick"],
  ["c", "Comment"],
  ["w", "Type the words of a mention to add"],
  ["j and k", "Next and previous text"],
  ["x", "Select this text in the queue"],
  ["a", "Approve the selection"],
  ["d", "Download"],
  ["?", "This list"],
];
let onKey = () => false;

/** `handler` is given each key, and returns whether it used it. */
export function listen(handler) {
  onKey = handler;
}

export async function showKeys() {
  const box = h("input", { type: "checkbox", checked: !localStorage.getItem("no keys") });
  const content = [facts(KEYS.map(([key, meaning]) => [h("kbd", key), meaning])), h("label", box, " Use these keys")];
  await ask("Keys", content, [["ok", "Close"]]);
  localStorage.setItem("no keys", box.checked ? "" : "yes");
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTyping = target.closest("input:not([type=checkbox]), select, textarea, dialog");
  const isPressing = key === "Enter" && target.closest("button, a, summary");
  if (isTyping || isPressing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (localStorage.getItem("no keys") || event.defaultPrevented) return;
  if (key === "?") return void showKeys();
  // A key that is held down must not decide texts that nobody has read.
  if (event.repeat && !"jk".includes(key)) return;
  if (onKey(key.length === 1 ? key.toLowerCase() : key)) event.preventDefault();
});
