// Building the page. A string is only ever added as a text node, so no text can become markup.

/** An element, as in h("button.primary", {onclick}, "Approve"). Null and false are left out. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

/** A button that shows its key. */
export const keyed = (label, key, onclick, attributes = {}) =>
  button([label, h("kbd", { "aria-hidden": "true" }, key)], onclick, {
    "aria-keyshortcuts": key,
    ...attributes,
  });

export const field = (label, control) => h("label.field", h("span", label), control);

/** A menu of [value, label] pairs. */
export function menu(options, chosen, onchange = () => {}) {
  const items = options.map(([value, label]) =>
    h("option", { value, selected: value === chosen }, label ?? value),
  );
  return h("select", { onchange: (event) => onchange(event.target.value) }, items);
}

/** A list of [term, description] pairs, without those that have no description. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value && value.length !== 0);
  return given.length > 0 && h("dl.facts", given.map(([term, value]) => [h("dt", term), h("dd", value)]));
}

export function table(label, header, rows) {
  const head = h("tr", header.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((cells) => h("tr", cells.map((cell) => h("td", [cell]))));
  const scrolling = { role: "region", "aria-label": label, tabindex: 0 };
  return h("div.scrolls", scrolling, h("table", h("thead", head), h("tbody", body)));
}

export const joined = (items, separator) => items.flatMap((item, at) => (at ? [separator, item] : [item]));
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Has a screen reader say something. */
export const say = (text) => fill(document.getElementById("said"), text);

export function showProblem(error) {
  const banner = document.getElementById("problem");
  fill(banner, error && [h("span", error.message), button("Dismiss", () => fill(banner))]);
}

/** Opens a dialog, and resolves to the value of the [value, label] choice taken, or "" on Escape. */
export function ask(title, content, choices) {
  const buttons = choices.map(([value, label], at) => h(at ? "button" : "button.primary", { value }, label));
  const form = h("form", { method: "dialog" }, h("h2", title), content, h("div.actions", buttons));
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    }),
  );
}

/** Wraps an async function so that its result is null if it has been called again meanwhile. */
export function latestOnly(work) {
  let calls = 0;
  return async (...values) => {
    const own = ++calls;
    const result = await work(...values);
    return own === calls ? result : null;
  };
}

/** Returns a wrapper under which one action runs at a time, so that no key acts on a text that is not on the screen yet. */
export function oneAtATime(page) {
  return (action) => async (...values) => {
    if (page.ariaBusy) return;
    page.ariaBusy = "true";
    showProblem(null);
    try {
      await action(...values);
    } finally {
      page.ariaBusy = null;
    }
  };
}
