"""The output of the `mentions` step, which all of K-NED's later steps read."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from kblink.models.k_ned.batch import MentionBatch
from kblink.models.k_ned.corpus import Corpus
from kblink.models.k_ned.training_set import TrainingSet
from kblink.workspace.files import read_parquet


@dataclass(frozen=True)
class MentionData:
    """The files of the `mentions` asset, each read when it is first needed."""

    folder: Path

    @cached_property
    def vocabulary(self) -> list[str]:
        return read_parquet(self.folder / "vocabulary.parquet")["word"].to_list()

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.load(self.folder / "corpus.safetensors")

    @cached_property
    def entity_texts(self) -> list[str]:
        return read_parquet(self.folder / "entity_texts.parquet")["text"].to_list()

    @cached_property
    def sequences(self) -> list[list[int]]:
        """Entities that occur together, in one description or one labelled text."""
        return read_parquet(self.folder / "sequences.parquet")["entities"].to_list()

    @cached_property
    def spans(self) -> pl.DataFrame:
        """The `text`, `start` and `end` of each example."""
        return read_parquet(self.folder / "spans.parquet")

    @cached_property
    def batch(self) -> MentionBatch:
        return MentionBatch.load(self.folder / "batch.safetensors")

    @cached_property
    def training_set(self) -> TrainingSet:
        return TrainingSet.load(self.folder / "lessons.safetensors")
