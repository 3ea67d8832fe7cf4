// Who is reviewing, and storing their decisions.

import { ask, field, h, when } from "./dom.js";
import { call } from "./server.js";

export const author = () => localStorage.getItem("author") ?? "";

export async function askName() {
  const input = h("input", { value: author(), required: true, maxlength: 100, pattern: ".*\\S.*", autocomplete: "name" });
  const content = [h("p", "Each decision is stored with your name and the time."), field("Your name", input)];
  if (await ask("Who is reviewing?", content, [["ok", "Save"]])) {
    localStorage.setItem("author", input.value.trim());
    dispatchEvent(new Event("author"));
  }
  return author();
}

/** The phrase or the mention that a record is about. */
export const wordsOf = ({ text, start, end }) => [...text].slice(start ?? 0, end ?? 200).join("");

/** A record's answer in words. */
export function outcome(record) {
  if (record.entity_ids === null) return "Taken back";
  const names = record.entity_ids.map((id, at) => record.names[at] ?? id);
  return names.join(record.all_of ? " + " : " or ") || (record.start === null ? "Not in the KB" : "Removed");
}

/**
 * Stores decisions, and returns the first record, or null if nothing was stored.
 * Where someone has decided otherwise meanwhile, the reviewer says which decision stands.
 */
export async function store(path, decisions) {
  if (!(author() || (await askName()))) return null;
  try {
    return (await call(path, { author: author(), decisions })).results[0];
  } catch (error) {
    if (!error.conflicts) throw error;
    const theirs = error.conflicts.slice(0, 10).map((record) =>
      h("li", `“${wordsOf(record)}”: ${outcome(record)}, by ${record.author}, ${when(record.decided_at)}`, record.comment && ` (${record.comment})`),
    );
    const content = [h("p", "This was decided after your screen was drawn. Nothing of yours is saved yet."), h("ul", theirs)];
    const choices = [["keep", "Keep theirs"], ["replace", "Replace with mine"]];
    const choice = await ask("Someone has decided otherwise", content, choices);
    for (const record of error.conflicts.toReversed()) {
      if (choice === "replace") decisions[record.index].replaces = record.decided_at;
      else decisions.splice(record.index, 1);
    }
    return choice && decisions.length ? store(path, decisions) : null;
  }
}

/** Restores what held before the decisions of that time. */
export const undoDecisions = (kb, decided_at) => call(`/app/${kb}/undo`, { author: author(), decided_at });
