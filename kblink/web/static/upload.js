// Bringing a file: upload it, choose its sheet and columns from a preview, and watch it be answered.

import { button, field, fill, h, menu, showProblem, table } from "./dom.js";
import { call, finished, upload } from "./server.js";

const ENCODINGS = Object.entries({ "utf-8": "Unicode", cp1252: "Windows, Western", "utf-16": "Unicode Text", cp1250: "Windows, Central European", cp1251: "Windows, Cyrillic", "mac-roman": "Mac, Western", gb18030: "Chinese", cp932: "Japanese" }).map(([code, name]) => [code, `${name} (${code})`]);
const LONG_TEXT = 100;
const TASKS = { map: "a phrase that means one thing, or lists a few", link: "running text, in which to find mentions" };
const key = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

export function uploadPanel(kb, { tasks, attributes }, mostBytes) {
  const input = h("input", { type: "file", onchange: () => input.files[0] && bring(input.files[0]) });
  const [work, choices] = [h("div"), h("div")];
  const drop = h("label.drop", h("strong", "Choose a file"), " or drop it here", h("span.quiet", `Excel, CSV, TSV, Parquet, DuckDB, JSON Lines or text, up to ${mostBytes / 2 ** 20} MB`), input);
  drop.ondragover = (event) => event.preventDefault();
  drop.ondrop = (event) => (event.preventDefault(), event.dataTransfer.files[0] && bring(event.dataTransfer.files[0]));

  async function bring(file) {
    showProblem(null);
    fill(choices);
    if (file.size > mostBytes) throw new Error(`${file.name} is larger than the limit of ${mostBytes / 2 ** 20} MB. Split it.`);
    const bar = h("progress", { "aria-label": "Uploaded" });
    fill(work, h("div.working", h("strong", `Reading ${file.name}`), bar));
    try {
      const { id } = await upload(`/app/${kb}/uploads`, file, (share) => (share < 1 ? (bar.value = share) : bar.removeAttribute("value")));
      await preview(`/app/${kb}/uploads/${id}`, file.name, { sheet: null, encoding: "utf-8" });
    } finally {
      fill(work);
      input.value = "";
    }
  }

  async function preview(path, name, reading) {
    choices.inert = true;
    const found = await call(`${path}/preview`, reading).finally(() => (choices.inert = false));
    const { columns, rows, sheets, sheet, problem, notes } = found;
    const again = (changes) => preview(path, name, { ...reading, sheet, ...changes });
    const named = (wanted) => columns.find((column) => key(column) === key(wanted));
    const optional = (wanted) => menu([["", "None"], ...columns.map((c) => [c])], named(wanted) ?? "");
    const text = menu(columns.map((column) => [column]), named("text") ?? wordiest(columns, rows), highlight);
    const isProse = rows.filter((row) => row[text.selectedIndex].length > LONG_TEXT).length > rows.length / 2;
    const task = menu(tasks.map((each) => [each, TASKS[each]]), isProse && tasks.includes("link") ? "link" : tasks[0]);
    const [context, paired] = [optional("context"), attributes.map(optional)];
    const shown = !problem && table(`The first rows of ${name}`, columns, rows);

    function highlight() {
      for (const cell of shown.querySelectorAll("th, td")) cell.classList.toggle("chosen", cell.cellIndex === text.selectedIndex);
    }

    async function start() {
      const pairs = attributes.map((attribute, at) => [attribute, paired[at].value]).filter(([, column]) => column);
      const asked = { ...reading, sheet, column: text.value, task: task.value, context: context.value || null, attributes: Object.fromEntries(pairs) };
      choices.inert = true;
      try {
        const job = await finished(await call(`${path}/batches`, asked), work, `Answering ${name}`);
        if (work.isConnected) location.hash = `#/${kb}/batch/${job.result.batch}`;
      } finally {
        choices.inert = false;
      }
    }

    fill(choices,
      h("h3", { tabindex: -1 }, name),
      h("div.fields",
        sheets.length > 1 && field(/db$/i.test(name) ? "Table" : "Sheet", menu(sheets.map((each) => [each]), sheet, (sheet) => again({ sheet }))),
        !/\.(xls[xm]|parquet|duckdb|d?db)$/i.test(name) && field("Encoding", menu(ENCODINGS, reading.encoding, (encoding) => again({ encoding }))),
        shown && [
          field("Column with the texts", text),
          tasks.length > 1 && field("Each text is", task),
          columns.length > 1 && [field("Column with context", context), attributes.map((attribute, at) => field(`Column with ${attribute}`, paired[at]))],
        ],
      ),
      [problem, ...notes].map((note) => note && h("p.standing.doubt", note)),
      shown && [shown, h("div.actions", button("Find the answers", start, { class: "primary" }), button("Cancel", () => fill(choices)))],
    );
    if (shown) highlight();
    choices.firstChild.focus();
  }

  return h("section", h("h2", "Bring a file"), drop, choices, work);
}

/** The column that has the most lower-case letters in its first rows, which an id or a date has not. */
function wordiest(columns, rows) {
  const letters = columns.map((_, at) => [...new Set(rows.map((row) => row[at]))].join("").match(/[\p{Ll}\p{Lo}]/gu)?.length ?? 0);
  return columns[letters.indexOf(Math.max(...letters))];
}
