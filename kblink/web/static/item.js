// One text to decide: why it is in doubt, its candidates, and the reviewer's choices.

import { button, count, facts, fill, h, joined, keyed, percent, say, sentence, when } from "./dom.js";
import { markedText } from "./mentions.js";
import { outcome, wordsOf } from "./reviewer.js";

const SYNONYMS_SHOWN = 6;
const LONG_CONTEXT = 300;

/** Evidence without its quotation of a definition, which stands beside it anyway. */
const brief = (evidence) => evidence.replace(/the definition "[^"]*"/, "its definition");

/** `onDecide` is given the ids (none for "not in the KB", null to take back) and a comment. */
export function itemPanel({ onDecide, onBrowse, onSpan, onSkip }) {
  const element = h("section.item", { "aria-label": "Text to decide" });
  const [list, actions] = [h("ol.candidates"), h("div.actions")];
  const comment = h("input", {
    placeholder: "Comment (c)",
    "aria-label": "Comment, saved with the decision",
    maxlength: 2000,
    onkeydown: (event) => ["Enter", "Escape"].includes(event.key) && (event.preventDefault(), focus()),
  });
  let view = null;
  let ticked = [];
  let isSeveral = false;

  const isMention = () => view.start !== null;
  const canDecide = () => view && (isMention() || !view.mentions);
  const decide = (ids) => onDecide(ids, comment.value);
  const focus = () => element.querySelector("h2")?.focus();

  function show(shown, otherwise) {
    if (!(view = shown)) return fill(element, otherwise);
    ticked = view.decision?.current_ids ?? view.suggestion;
    isSeveral = ticked.length > 1 && !isMention();
    comment.value = view.decision?.comment ?? "";
    const title = isMention() ? wordsOf(view) : view.mentions ? "No mention was found" : view.text;
    const where = view.row && `${view.rows > 1 ? `${count(view.rows, "row")}, from row` : "Row"} ${view.row.toLocaleString("en")} below the header`;
    const attributes = view.columns?.length ? [] : Object.entries(view.attributes);
    fill(
      element,
      h("div.asked",
        h("h2", { tabindex: -1, dir: "auto" }, title),
        h("p.quiet", where),
        (isMention() || view.mentions) && markedText(view, view.mentions && onSpan),
        facts([["Context", context()]]),
        h("dl.columns", [...attributes, ...(view.columns ?? [])].map(([name, value]) => h("div", h("dt", name), " ", h("dd", value)))),
        canDecide() && standing(),
      ),
      canDecide() && [history(), list],
      h("div.footer", actions, canDecide() && comment),
    );
    drawChoices();
    element.scrollTop = 0;
  }

  function context() {
    if (!view.context || view.context.length <= LONG_CONTEXT) return view.context;
    const start = Math.max(0, view.context.indexOf(view.text) - LONG_CONTEXT / 3);
    return h("details", h("summary", `…${view.context.slice(start, start + LONG_CONTEXT)}…`), view.context);
  }

  function standing() {
    const { decision, status, confidence, reasons, precedent, assertion } = view;
    if (decision) return h("p.standing.decided", h("strong", outcome(decision)), `, decided by ${decision.author}, ${when(decision.decided_at)}`);
    const title = status === "accept" ? "Accepted by kblink" : reasons.join(". ") || "In doubt";
    const said = assertion && assertion !== "affirmed" && h("span.tag", assertion);
    // Where a rule holds back a sure answer, its confidence would only contradict the doubt.
    const isTelling = view.suggestion.length === 1 && (status === "accept" || confidence < 0.995);
    return h(
      `p.standing.${status === "accept" ? "decided" : "doubt"}`,
      h("strong", title), isTelling && ` · ${percent(confidence)} sure`, " ", said, h("br"),
      precedent ? `Suggested because ${precedent}.` : `${sentence(brief(view.evidence))}.`,
    );
  }

  function history() {
    const line = (record) => h("li", `${when(record.decided_at)}, ${record.author}: ${outcome(record)}`, record.comment && ` (${record.comment})`);
    return view.history.length > 0 && h("div.history", h("h3", "History"), h("ul.plain", view.history.map(line)));
  }

  function candidate(entity, at) {
    const isTicked = ticked.includes(entity.id);
    const more = entity.synonyms.length - SYNONYMS_SHOWN;
    const opener = (label, id) => button(label, () => onBrowse(id), { class: "link" });
    const name = [at < 9 && h("kbd", { "aria-hidden": "true" }, at + 1), h("span", entity.name)];
    const state = { class: "pick", "aria-pressed": isSeveral && String(isTicked), "aria-keyshortcuts": at < 9 && at + 1 };
    return h(
      isTicked ? "li.ticked" : "li",
      h("div.head",
        button(name, () => choose(entity), state),
        button(entity.id, () => onBrowse(entity.id), { class: "link id", "aria-label": `Show ${entity.id} in the hierarchy` }),
        isTicked && h("span.tag", isSeveral ? "✓ ticked" : view.decision ? "decided" : "suggested"),
      ),
      entity.definition && h(isTicked ? "p" : "p.brief", { title: !isTicked && entity.definition }, entity.definition),
      facts([
        ["Matched", entity.matched && sentence(brief(entity.matched))],
        ["Also called", entity.synonyms.length && [entity.synonyms.slice(0, SYNONYMS_SHOWN).join("; "), more > 0 && ["; ", opener(`${more} more`, entity.id)]]],
        ["A kind of", joined(entity.parents.slice(0, 5).map((parent) => opener(parent.name, parent.id)), "; ")],
        ...entity.attributes,
      ]),
    );
  }

  function drawChoices() {
    const skip = onSkip && keyed("Skip", "s", onSkip);
    if (!canDecide()) return fill(actions, skip);
    fill(list, view.candidates.map(candidate), !view.candidates.length && h("li.quiet", "There is no candidate. Search the KB."));
    const nothing = isMention() ? "Remove mention" : "Not in the KB";
    const isOwn = view.decision && view.history[0]?.entity_ids;
    fill(
      actions,
      keyed(ticked.length > 1 ? `Approve all ${ticked.length}` : "Approve", "Enter", approve, { class: "primary", disabled: !ticked.length }),
      keyed(nothing, "n", () => decide([])),
      skip,
      !isMention() && keyed("Several", "m", toggleSeveral, { "aria-pressed": String(isSeveral) }),
      isOwn && button("Take back", () => decide(null)),
    );
  }

  function approve() {
    if (ticked.length) decide(ticked);
    else say("Nothing is suggested. Choose a candidate, or press n.");
  }

  function toggleSeveral() {
    isSeveral = !isSeveral;
    if (!isSeveral) ticked = ticked.slice(0, 1);
    drawChoices();
    focus();
    say(isSeveral ? "Tick each entity, then approve." : "Choose one entity.");
  }

  /** Decides for an entity or, where several are being chosen, ticks it. */
  function choose(entity) {
    if (!canDecide()) return;
    if (!isSeveral) return decide([entity.id]);
    const isKnown = view.candidates.some((each) => each.id === entity.id);
    if (!isKnown) view.candidates.push({ synonyms: [], parents: [], attributes: [], ...entity });
    ticked = ticked.includes(entity.id) ? ticked.filter((id) => id !== entity.id) : [...ticked, entity.id];
    drawChoices();
    focus();
    list.children[view.candidates.findIndex((each) => each.id === entity.id)].scrollIntoView({ block: "center" });
    say(`${entity.name} is ${ticked.includes(entity.id) ? "ticked" : "not ticked"}.`);
  }

  function key(pressed) {
    const adding = pressed === "w" && element.querySelector(".adding input");
    if (adding) return adding.focus(), true;
    if (!canDecide()) return false;
    const entity = /^[1-9]$/.test(pressed) && view.candidates[pressed - 1];
    const keys = { Enter: approve, n: () => decide([]), c: () => comment.focus(), m: !isMention() && toggleSeveral };
    const action = entity ? () => choose(entity) : keys[pressed];
    return Boolean(action && (action(), true));
  }

  return { element, show, choose, key, focus };
}
