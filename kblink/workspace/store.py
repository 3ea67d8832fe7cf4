"""A KB's stored outputs: immutable folders, found again by the fingerprint of their inputs."""

import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock

from kblink.errors import KblinkError
from kblink.workspace.files import digest, file_digests, read_record, sync, write_record
from kblink.workspace.step import Check, Summary

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Output:
    """A finished step's folder, and its manifest."""

    folder: Path
    build_id: str
    """The build that computed it. Later builds may reuse it."""
    inputs: dict[str, str]
    """The version of each asset that it was computed from."""
    files: dict[str, str]
    seconds: float
    summary: Summary

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = read_record(folder / MANIFEST)
        summary = record.pop("summary")
        checks = {name: Check(**check) for name, check in summary.pop("checks").items()}
        return cls(folder, summary=Summary(**summary, checks=checks), **record)

    @property
    def version(self) -> str:
        """A hash of the content, so that a step which reproduces its output stops the rebuild."""
        return digest(self.files)

    def intact(self) -> bool:
        return file_digests(self.folder, skip=[MANIFEST]) == self.files


@dataclass(frozen=True)
class Store:
    """The folder `kbs/NAME` of a workspace."""

    folder: Path

    @property
    def kb(self) -> str:
        return self.folder.name

    def lock(self, name: str) -> FileLock:
        """A lock that the system frees when its holder dies."""
        return FileLock(self.folder / "locks" / name)

    def find(self, asset: str, fingerprint: str) -> Output | None:
        for folder in sorted((self.folder / "outputs" / asset).glob(f"{fingerprint}-*")):
            try:
                output = Output.load(folder)
            except KblinkError:
                continue
            if output.intact():
                return output
        return None

    def produce(
        self,
        asset: str,
        fingerprint: str,
        compute: Callable[[Path, Path], Summary],
        *,
        inputs: Mapping[str, Output],
        build_id: str,
    ) -> tuple[Output, bool]:
        """The output with this fingerprint, and whether it was there already.

        `compute` is given the folder to fill, and one for checkpoints.
        """
        with self.lock(asset):
            if found := self.find(asset, fingerprint):
                return found, True
            work = self.folder / "work" / asset / fingerprint
            draft, scratch = work / "output", work / "scratch"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            scratch.mkdir(exist_ok=True)
            started = time.monotonic()
            try:
                summary = compute(draft, scratch)
                files = file_digests(draft)
                for name in files:
                    sync(draft / name)
                manifest = {
                    "build_id": build_id,
                    "inputs": {name: output.version for name, output in inputs.items()},
                    "files": files,
                    "seconds": round(time.monotonic() - started, 2),
                    "summary": asdict(summary),
                }
                write_record(draft / MANIFEST, manifest)
                folder = self.folder / "outputs" / asset / f"{fingerprint}-{digest(files)}"
                folder.parent.mkdir(parents=True, exist_ok=True)
                shutil.rmtree(folder, ignore_errors=True)  # Only a damaged copy can be there.
                draft.rename(folder)
                sync(folder.parent)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(work.parent)
            return Output.load(folder), False

    def record(self, asset: str, output: Output, build_id: str) -> None:
        """Name an asset's output, for the rest of this build and for later partial ones."""
        record = {"output": self.relative(output.folder)}
        write_record(self.folder / "builds" / build_id / f"{asset}.json", record)
        write_record(self.folder / "builds" / "latest" / f"{asset}.json", record)

    def recorded(self, asset: str, build_id: str = "latest") -> Output | None:
        """The asset's output in this build, else the latest."""
        for build in (build_id, "latest"):
            path = self.folder / "builds" / build / f"{asset}.json"
            if path.exists():
                return Output.load(self.folder / read_record(path)["output"])
        return None

    def inputs(self, assets: Iterable[str], build_id: str) -> dict[str, Output]:
        """The outputs of these assets, which must all stem from the same upstream versions."""
        resolved: dict[str, Output] = {}

        def resolve(asset: str) -> Output:
            if asset not in resolved:
                output = self.recorded(asset, build_id)
                if output is None or any(
                    resolve(name).version != version for name, version in output.inputs.items()
                ):
                    raise KblinkError(
                        f"{self.kb}/{asset} is missing or out of date. Materialise it first, "
                        f"or run `kblink build {self.kb}`."
                    )
                resolved[asset] = output
            return resolved[asset]

        return {asset: resolve(asset) for asset in assets}

    def outputs(self, asset: str) -> list[Path]:
        """The folders of every stored output of an asset."""
        return sorted((self.folder / "outputs" / asset).glob("*-*"))

    def relative(self, folder: Path) -> str:
        return folder.relative_to(self.folder).as_posix()
