"""The rank and calibrate stages for mentions: from their candidates to predictions, by K-NED."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kblink.engine.decide import Prediction
from kblink.engine.disambiguation.evidence import explain
from kblink.engine.review_reasons import SIGN_DIFFERS
from kblink.engine.spans import MentionFinder
from kblink.index.texts import TextIndex
from kblink.kernels.ragged import select
from kblink.models.k_ned.batch import BatchBuilder, MentionBatch
from kblink.models.k_ned.data import MentionData
from kblink.models.k_ned.encoding import StoredEncodings
from kblink.models.k_ned.mentions import Mention
from kblink.models.k_ned.nil import Scores
from kblink.models.k_ned.resources import BatchFeatures
from kblink.models.k_ned.stored import load_model
from kblink.text.tokens import CACHED_TEXTS
from kblink.workspace.files import read_parquet

_PAIRS_TOGETHER = 8192


class Scored(NamedTuple):
    """Mentions that K-NED scored together."""

    mentions: Sequence[Mention]
    features: BatchFeatures
    scores: Scores


class Disambiguator:
    """A release's K-NED, with the finder of mentions that it was trained with."""

    def __init__(self, index: TextIndex) -> None:
        outputs, data = index.outputs, MentionData(index.outputs["mentions"])
        self.resources, self._model, self._nil_rule = load_model(outputs, data)
        self.knows_nil = self._nil_rule.knows_nil
        self.finder = MentionFinder(index, self._model.settings)
        names, others = index.entities.names, self.finder.others
        self.builder = BatchBuilder(data.vocabulary, data.corpus.idf, names, others)
        self._encodings: StoredEncodings | None = None
        self._concept_names: list[str] = []
        if encoded := self.resources.encoded:
            folder = outputs["mention_encodings"]
            self._encodings = StoredEncodings(folder, encoded.entities, data.entity_texts)
        if self.resources.network:
            table = read_parquet(outputs["concepts"] / "concepts.parquet")
            self._concept_names = table["concept"].to_list()

    def predict(self, mentions: Iterable[Mention]) -> Iterator[Prediction]:
        threshold = self._nil_rule.calibration.threshold
        for chunk, features, (probability, chosen, confidence) in self.score(mentions):
            evidence = explain(chunk, features, chosen, self._concept_names)
            offsets, shares = features.batch.offsets.tolist(), probability.tolist()
            for row, mention in enumerate(chunk):
                entities = (candidate.entity for candidate in mention.candidates)
                scores = zip(entities, shares[offsets[row] : offsets[row + 1] - 1], strict=True)
                yield Prediction(
                    dict(sorted(scores, key=lambda pair: -pair[1])),
                    evidence[row],
                    confidence[row],
                    threshold,
                    [SIGN_DIFFERS] * mention.sign_differs,
                    is_nil=chosen[row] == offsets[row + 1] - 1,
                )

    def score(self, mentions: Iterable[Mention]) -> Iterator[Scored]:
        """The mentions in batches, each with few enough texts for their tokens to stay cached."""
        chunk: list[Mention] = []
        pairs = texts = 0
        for mention in mentions:
            pairs += len(mention.candidates) + 1
            texts += not chunk or mention.span.text is not chunk[-1].span.text
            chunk.append(mention)
            if pairs >= _PAIRS_TOGETHER or texts >= CACHED_TEXTS // 2:
                yield self._scored(chunk)
                chunk, pairs, texts = [], 0, 0
        if chunk:
            yield self._scored(chunk)

    def _scored(self, mentions: Sequence[Mention]) -> Scored:
        batch = self.builder.build(mentions)
        logits = np.zeros(len(batch.entity))
        # Most mentions have one candidate, and need no network unless NIL may beat it.
        contested = np.flatnonzero(np.diff(batch.offsets) - 1 > (not self.knows_nil))
        if len(contested):
            some = [mentions[row] for row in contested.tolist()]
            features = self._features(some, batch.take(contested))
            logits[select(batch.offsets, contested)[1]] = self._model.logits(features)
        features = BatchFeatures(self.resources, batch)
        return Scored(mentions, features, self._nil_rule.answers(logits, batch))

    def _features(self, mentions: Sequence[Mention], batch: MentionBatch) -> BatchFeatures:
        if self._encodings is None:
            return BatchFeatures(self.resources, batch)
        spans = ((m.span.text, m.span.start, m.span.end) for m in mentions)
        vectors = self._encodings.encoder.mentions(spans).astype(np.float32)
        candidates = self._encodings.entities(np.unique(batch.entity)).astype(np.float32)
        return BatchFeatures(self.resources, batch, vectors, candidates)
