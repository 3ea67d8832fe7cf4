"""How fast `kblink serve` answers single phrases, and shows the review app's next item.

`review` needs the KB of `benchmarks.scale --task large`, and builds it if it is missing.
"""

import asyncio
import json
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import Any

import numpy as np
import polars as pl
import requests
from playwright.sync_api import Page, sync_playwright

from benchmarks import harness, scale
from benchmarks.phrases import distinct_phrases
from benchmarks.processes import free_port, started, wait_for

_CLIENTS, _REQUESTS, _WARM_UP = 16, 10_000, 500
_ROWS, _STEPS = 100_000, 300
# From a key to the first frame after the page has changed as the selector asks.
_TIMED = """([key, value, selector]) => new Promise((resolve) => {
    const start = performance.now();
    const observer = new MutationObserver(() => {
        if (document.querySelector("main[aria-busy]")) return;
        observer.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - start));
    });
    observer.observe(document.querySelector(selector), {childList: true, attributes: true});
    const input = document.querySelector(".browser input");
    if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    else (input.value = value), input.dispatchEvent(new Event("input"));
})"""


@contextmanager
def serving(workspace: Path, *options: object) -> Iterator[tuple[str, Popen[bytes]]]:
    """Yield the address and the process of `kblink serve`, on a free port of loopback."""
    port = free_port()
    command = [sys.executable, "-m", "kblink", "serve", "--workspace", workspace, "--port", port]

    def is_up() -> bool:
        assert server.poll() is None, (workspace / "serve.log").read_text()
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=60).ok
        return False

    with started([*command, *options], workspace / "serve.log") as server:
        wait_for(is_up, "the server", 120)
        yield f"http://127.0.0.1:{port}", server


@contextmanager
def chromium() -> Iterator[Any]:
    with sync_playwright() as playwright:
        flags = ["--no-sandbox", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def throughput(workspace: Path, data: Path) -> dict[str, Any]:
    """First with phrases that are all new to the server, then with patients' own, which repeat."""
    harness.fast_hpo(workspace, data)
    phrases, results = distinct_phrases(data, _WARM_UP + _REQUESTS), {}
    posts = pl.read_ndjson(data / "tasks" / "askapatient" / "train.jsonl.gz")["text"]
    told = posts.shuffle(seed=0).to_list()
    with serving(workspace) as (address, _):
        port = int(address.rpartition(":")[2])
        asyncio.run(_load(port, phrases[:_WARM_UP]))
        for name, asked in {"new phrases": phrases[_WARM_UP:], "patients' phrases": told}.items():
            start = time.monotonic()
            seconds = np.array(asyncio.run(_load(port, asked)))
            rate = len(asked) / (time.monotonic() - start)
            results[name] = f"{rate:.0f} requests a second; {_quantiles(1000 * seconds)}"
    return results


async def _load(port: int, phrases: Sequence[str]) -> list[float]:
    """The clients write HTTP by hand, to leave the cores to the server."""
    left, seconds = iter(phrases), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for phrase in left:
            body, start = json.dumps({"texts": [phrase]}), time.monotonic()
            head = "POST /api/hpo/map HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
            writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            reply = (await reader.readuntil(b"\r\n\r\n")).decode()
            assert reply.startswith("HTTP/1.1 200"), reply
            await reader.readexactly(int(reply.split("content-length: ")[1].split()[0]))
            seconds.append(time.monotonic() - start)
        writer.close()

    await asyncio.gather(*(client() for _ in range(_CLIENTS)))
    return seconds


def review(workspace: Path) -> dict[str, Any]:
    """The texts are names less their first word, so that most need a person."""
    scale.build(workspace, "large")
    shutil.rmtree(workspace / "decisions", ignore_errors=True)
    names = pl.read_parquet(harness.live_outputs(workspace, "sct")["names"] / "names.parquet")
    cut = names["text"].str.replace(r"^\S+ ", "").unique(maintain_order=True)
    texts = cut.sample(_ROWS, seed=0, shuffle=True)
    if not list(workspace.glob("kbs/sct/mappings/*.parquet")):
        texts.to_frame().with_row_index("record").write_csv(workspace / "texts.csv")
        files = "--input", workspace / "texts.csv", "--output", workspace / "answers.parquet"
        harness.kblink(workspace, "map", "sct", *files)
    with serving(workspace) as (address, _), chromium() as browser:
        page: Page = browser.new_page()
        page.set_default_timeout(300_000)
        page.add_init_script("localStorage.author = 'benchmark'")
        page.goto(address)
        link = page.locator("table a").first
        link.wait_for()
        start = time.monotonic()
        link.click()
        page.wait_for_selector("main:not([aria-busy]) .item h2")
        page.wait_for_selector(".browser .entities")
        opening = time.monotonic() - start
        keys = ["1", "2", "1", "n", "3", "s"] * (_STEPS // 6)
        steps = [page.evaluate(_TIMED, [key, "", "main"]) for key in keys]
        typed = [text[:n] for text in texts.head(25) for n in range(1, min(len(text), 16) + 1)]
        searches = [page.evaluate(_TIMED, ["", text, ".results"]) for text in typed]
    return {
        "seconds to open the batch": round(opening, 1),
        "decision and next item": _quantiles(steps),
        "search": _quantiles(searches),
    }


def _quantiles(milliseconds: Any) -> str:
    return "median {:.0f}, p95 {:.0f}, p99 {:.0f} ms".format(
        *np.percentile(milliseconds, [50, 95, 99])
    )


def main() -> None:
    options = harness.parser(__doc__, ["throughput", "review"]).parse_args()
    work = {
        "throughput": partial(throughput, options.runs / "hpo", options.data),
        "review": partial(review, options.runs / "scale" / "large"),
    }
    results: dict[str, Any] = {}
    for task in options.task or work:
        results |= harness.cached(options.runs / "serve" / f"{task}.json", work[task])
    harness.print_markdown(["", "measured"], list(results.items()))


if __name__ == "__main__":
    main()
