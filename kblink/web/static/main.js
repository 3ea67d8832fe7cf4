// The header, and which page each address shows.

import { kbBrowser } from "./browser.js";
import { decisionsPage } from "./decisions.js";
import { button, fill, h, menu, showProblem } from "./dom.js";
import { filesPage } from "./files.js";
import { listen, showKeys } from "./keys.js";
import { reviewPage } from "./review.js";
import { askName, author } from "./reviewer.js";
import { Refusal, call } from "./server.js";

const SECTIONS = [["", "Files"], ["decisions", "Decisions"], ["browse", "Browse the KB"]];

addEventListener("unhandledrejection", (event) => {
  showProblem(event.reason);
  if (event.reason instanceof Refusal) event.preventDefault();
});

function drawHeader(kbs, kb, section) {
  const chooser = menu(kbs.map((name) => [name]), kb, (name) => (location.hash = `#/${name}`));
  chooser.ariaLabel = "Knowledge base";
  const links = SECTIONS.map(([path, label]) => h("a", { href: `#/${kb}/${path}`, "aria-current": path === section && "page" }, label));
  const name = button("", askName, { class: "link" });
  const drawName = () => fill(name, author() ? `Reviewing as ${author()}` : "Give your name");
  addEventListener("author", drawName);
  drawName();
  const keys = button("Keys", showKeys, { class: "link" });
  fill(document.getElementById("top"), h("strong.brand", "kblink"), kbs.length > 1 ? chooser : h("span", kb), h("nav", links), h("span.own", keys, name));
}

async function show() {
  // A new element, so that a page which is still loading cannot draw over the next one.
  const page = h("main", { id: "page", tabindex: -1 });
  document.getElementById("page").replaceWith(page);
  listen(() => false);
  showProblem(null);
  const server = await call("/app/kbs");
  if (!page.isConnected) return;
  if (!server.kbs.length) return fill(page, h("h1", "No knowledge base is built yet"), h("p", "Whoever runs this server needs to run `kblink add` and `kblink build` first."));
  const [, asked, section = "", id, mode] = location.hash.split("/");
  const kb = server.kbs.includes(asked) ? asked : server.kbs[0];
  drawHeader(server.kbs, kb, section);
  page.focus();
  if (section === "batch") return reviewPage(page, kb, encodeURIComponent(id), mode === "check");
  if (section === "decisions") return decisionsPage(page, kb);
  if (section !== "browse") return filesPage(page, kb, server);
  const browser = kbBrowser(kb);
  document.title = `${kb} · kblink`;
  fill(page, h("h1.unseen", `Browse ${kb}`), browser.element);
  browser.focus();
}

addEventListener("hashchange", show);
show();
