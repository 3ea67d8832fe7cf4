// The first page: bring a file, open an earlier one, or build a new release.

import { button, count, fill, h, table, when } from "./dom.js";
import { call, watch } from "./server.js";
import { uploadPanel } from "./upload.js";

export async function filesPage(page, kb, server) {
  const about = await call(`/app/${kb}/batches`);
  const [list, release] = [h("div"), h("p")];
  const drawRelease = ({ release: id, entities }) => fill(release, `Release ${id} answers, with ${entities.toLocaleString("en")} entities. Your decisions hold at once. A build also trains on them, so that it answers similar texts better.`);

  function drawList(batches) {
    const rows = batches.map(({ id, name, task, created_at, release, statuses }) => {
      const total = Object.values(statuses).reduce((sum, n) => sum + n, 0);
      const inDoubt = (statuses.review ?? 0) + (statuses.none ?? 0);
      return [h("a", { href: `#/${kb}/batch/${id}` }, name), when(created_at), count(total, task === "map" ? "phrase" : "mention"), inDoubt.toLocaleString("en"), release];
    });
    const older = async () => drawList([...batches, ...(await call(`/app/${kb}/batches?offset=${batches.length}`)).batches]);
    fill(list,
      rows.length ? table("Answered files", ["File", "Answered", "Size", "In doubt then", "Release"], rows) : h("p.quiet", "None yet."),
      batches.length < about.total && button("Show older ones", older),
    );
  }

  const verdict = h("div", { role: "status" });
  const work = h("div");
  const starter = button("Build a new release", async () => follow(await call(`/app/${kb}/build`, {})));

  async function follow(job) {
    starter.disabled = true;
    fill(verdict);
    job = await watch(job, work, "Building. You can go on reviewing meanwhile.").finally(() => (starter.disabled = false));
    const now = await call(`/app/${kb}/batches`);
    const isDone = job.state === "done";
    drawRelease(now);
    fill(verdict,
      h(`p.standing.${isDone ? "decided" : "doubt"}`, h("strong", isDone ? `The build passed, and ${now.release} is live. ` : `The build was not released, and ${now.release} still answers. `), job.result),
      h("details", h("summary", "Its steps"), h("ul.plain", job.lines.map((line) => h("li", line)))),
    );
  }

  document.title = `${kb} · kblink`;
  fill(page,
    h("h1.unseen", `Files of ${kb}`),
    server.writable ? uploadPanel(kb, about, server.max_upload) : h("p.standing.doubt", "The workspace is read-only, so nothing can be uploaded or decided."),
    h("section", h("h2", "Answered files"), list),
    h("section", h("h2", "Release"), release, server.writable && starter, work, verdict),
  );
  drawList(about.batches);
  drawRelease(about);
  if (about.build) follow(about.build);
}
