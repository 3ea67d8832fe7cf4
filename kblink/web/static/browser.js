// Searching the KB, and moving up and down its hierarchy.

import { button, count, facts, fill, h, joined, latestOnly, say } from "./dom.js";
import { address, call } from "./server.js";

/** `onChoose` is given an entity that the reviewer picks; without it, entities are only shown. `under` returns the branch to search. */
export function kbBrowser(kb, { onChoose, onLeave, under = () => null } = {}) {
  const input = h("input", {
    type: "search",
    placeholder: "A name, a synonym or an id",
    "aria-label": "Search the KB",
    maxlength: 1000,
    autocomplete: "off",
    spellcheck: "false",
    oninput: search,
  });
  const body = h("div.results");
  const element = h("section.browser", { "aria-label": "Knowledge base", onkeydown }, h("h2", "Search the KB"), input, body);
  const load = latestOnly(call);
  let searching = Promise.resolve();

  function search() {
    const typed = input.value.trim();
    return (searching = typed ? showFound(typed) : showRoots());
  }

  async function showFound(typed) {
    const reply = await load(address(`/api/${kb}/search`, { q: typed, ...(under() && { under: under() }) }));
    if (!reply) return;
    fill(body, reply.results.length ? lines(reply.results) : h("p.quiet", "Nothing was found. Try fewer words."));
    say(count(reply.results.length, "result"));
  }

  async function showRoots() {
    const reply = await load(`/app/${kb}/roots`);
    if (reply) fill(body, h("h3", reply.is_flat ? "The first entities" : "From the top"), lines(reply.roots));
  }

  async function open(id) {
    const entity = await load(`/api/${kb}/entities/${encodeURIComponent(id)}`);
    if (!entity) return;
    const opener = (other) => button(other.name, () => open(other.id), { class: "link" });
    const own = h("li.opened", h("h3", { tabindex: -1 }, entity.name), chooser(entity), h("div.about", h("span.id", entity.id), h("p", entity.definition), facts([
      ["Also called", entity.synonyms.join("; ")],
      ["Type", entity.types.join("; ")],
      ...entity.attributes,
      ...entity.relations.map(([predicate, other]) => [predicate, opener(other)]),
    ])));
    fill(
      body,
      button(input.value.trim() ? "← Back to the results" : "← Back to the top", () => search().then(focus), { class: "link" }),
      entity.parents.length > 0 && [h("h3", "Broader"), lines(entity.parents)],
      h("ul.entities", own),
      entity.children.length > 0 && [h("h3", "Narrower"), lines(entity.children.slice(0, 1000))],
      entity.children.length > 1000 && h("p.quiet", `The first 1,000 of ${count(entity.children.length, "item")}. Search for the others.`),
    );
    (own.querySelector(".choose") ?? own.firstChild).focus();
  }

  const chooser = (entity) =>
    onChoose && button("Choose", () => onChoose(entity), { class: "choose", "aria-label": `Choose ${entity.name}` });

  function lines(entities) {
    const line = (entity) => {
      const notes = [h("span.id", entity.id), entity.matched, entity.children > 0 && `${entity.children} narrower`];
      return h(
        "li",
        button(entity.name, () => open(entity.id), { class: "link name" }),
        chooser(entity),
        h("div.about", h("div.quiet", joined(notes.filter(Boolean), " · ")), entity.definition && h("p.brief", entity.definition)),
      );
    };
    return h("ul.entities", entities.map(line));
  }

  async function onkeydown(event) {
    const line = event.target.closest("li");
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: event.target === input && 1 }[event.key];
    if (event.key === "Escape" && onLeave) onLeave();
    else if (event.key === "ArrowRight" && line) line.querySelector(".name")?.click();
    else if (event.key === "ArrowLeft" && line) body.querySelector(".entities:has(+ .entities .opened) .name")?.click();
    else if (!step) return;
    event.preventDefault();
    if (!step) return;
    await searching;
    const all = [...body.querySelectorAll("li")];
    const next = all[Math.min(all.indexOf(line) + step, all.length - 1)];
    (next?.querySelector(".choose") ?? next?.querySelector(".name, h3") ?? input).focus();
  }

  function focus() {
    input.focus();
    input.select();
  }

  function clear() {
    if (!input.value) return;
    input.value = "";
    search();
  }

  search();
  return { element, open, focus, clear };
}
