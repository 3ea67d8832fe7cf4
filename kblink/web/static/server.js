// Calls to the server.

import { ask, count, field, fill, h } from "./dom.js";

const UNREACHABLE = "The server did not answer. Check that it runs, and try again: what was shown as saved is safe.";
let loggingIn = null;

export class Refusal extends Error {
  constructor(status, reply) {
    super(reply.detail ?? `The server failed (${status}). Its log says why.`);
    Object.assign(this, { status, conflicts: reply.conflicts });
  }
}

/** GET, or POST if there is a body. It asks for the token when the server wants one. */
export async function call(path, body) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(path, body && { ...sent, body: JSON.stringify(body) }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.status === 401) {
    await (loggingIn ??= logIn().finally(() => (loggingIn = null)));
    return call(path, body);
  }
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(response.status, reply);
  return reply;
}

export const address = (path, parameters) => `${path}?${new URLSearchParams(parameters)}`;

async function logIn() {
  for (let note = "Whoever runs this server has it."; ; note = "That is not the token. Try again.") {
    const input = h("input", { type: "password", required: true, pattern: " *[!-~]+ *" });
    await ask("This server needs a token", [h("p", note), field("Token", input)], [["ok", "Continue"]]);
    const headers = { Authorization: `Bearer ${input.value.trim()}` };
    if ((await fetch("/app/session", { method: "POST", headers })).ok) return;
  }
}

/** Sends a file. `fetch` cannot say how much has gone. */
export function upload(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", address(path, { file: file.name }));
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.onload = () =>
      request.status === 200 ? resolve(request.response) : reject(new Refusal(request.status, request.response ?? {}));
    request.send(file);
  });
}

/** Shows a job's progress in `place` until it ends, and returns it as it ended. */
export async function watch(job, place, title) {
  const [bar, line] = [h("progress", { "aria-label": title }), h("span.quiet")];
  fill(place, h("div.working", h("strong", title), bar, line));
  while (job.state === "waiting" || job.state === "running") {
    const [done, total] = job.progress ?? [];
    if (done) bar.value = done / total;
    const rows = total && `${done.toLocaleString("en")} of ${count(total, "row")}`;
    fill(line, job.state === "waiting" ? "Waiting for other work to end" : rows || job.lines.at(-1));
    await new Promise((resolve) => setTimeout(resolve, 250));
    job = await call(`/app/jobs/${job.id}`).catch((error) => {
      fill(place);
      throw error;
    });
  }
  fill(place);
  return job;
}

/** As `watch`, for a job whose failure is an error. */
export async function finished(job, place, title) {
  job = await watch(job, place, title);
  if (job.state === "failed") throw new Error(job.result);
  return job;
}
