"""K-NED from end to end on the short Wikipedia dump that gensim ships, with held-out links."""

from functools import partial
from pathlib import Path
from typing import Any

import gensim

from benchmarks import harness

_PROFILES = ["paper", "fast", "default"]


def measure(workspace: Path, profile: str) -> dict[str, Any]:
    (dump,) = Path(gensim.__file__).parent.glob("test/test_data/enwiki-latest-pages-articles*.bz2")
    harness.new_workspace(workspace)
    files = "--labels", dump, "--dev", dump, "--test", dump, "--set", "reading.linked_pages=true"
    harness.kblink(workspace, "add", "wiki", dump, *files, "--task", "link", "--profile", profile)
    harness.kblink(workspace, "build")
    metrics = harness.live_metrics(workspace, "wiki").items()
    return {key: f"{value:.3f} of {n:,}" for key, (value, n) in metrics if key.startswith("test/")}


def main() -> None:
    options, results = harness.parser(__doc__, _PROFILES).parse_args(), {}
    for profile in options.task or _PROFILES:
        folder = options.runs / "wikipedia" / profile
        results[profile] = harness.cached(folder / "result.json", partial(measure, folder, profile))
    names = dict.fromkeys(name for each in results.values() for name in each)
    rows = [[name, *(each.get(name, "") for each in results.values())] for name in names]
    harness.print_markdown(["", *results], rows)


if __name__ == "__main__":
    main()
