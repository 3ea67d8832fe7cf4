"""The engine: one release's stages, run in order for `map` and for `link`."""

import gc
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kblink.engine.decide import Prediction, decide, decide_phrase
from kblink.engine.indexing import current_index, discard_if_damaged
from kblink.engine.spans import allowed_entities, in_context, marked_span, phrase_span
from kblink.errors import KblinkError
from kblink.index.aliases import AliasIndex, Form
from kblink.index.texts import TextIndex
from kblink.kb.candidates import candidate_problems
from kblink.kb.entities import Entities
from kblink.kb.texts import NAMES
from kblink.models.k_ned.mentions import Mention
from kblink.results import HYBRID, Assertion, Link, Match, Query
from kblink.settings.resolve import TASK_MODELS, Task
from kblink.text.abbreviations import expand_abbreviations
from kblink.text.assertion import Asserted, AssertionReader
from kblink.text.spans import Span
from kblink.text.tokens import CACHED_TEXTS
from kblink.workspace.files import Damaged
from kblink.workspace.store import Output

if TYPE_CHECKING:
    from kblink.engine.cells import CellReader
    from kblink.engine.disambiguation.disambiguator import Disambiguator
    from kblink.engine.ranking.predictor import PhrasePredictor
    from kblink.engine.recognition.recogniser import Recogniser

_NAMES = frozenset(NAMES) - {"retired"}
_IN_DOUBT = 0.5
_LARGE_KB = 200_000
_LINKED_TOGETHER = CACHED_TEXTS // 2
"""So that a text's tokens are still cached when its assertions are read."""


def load_engine(
    outputs: Mapping[str, Path], kb: str, folder: Path | None = None, hide_held_out: bool = False
) -> "Engine":
    """The engine of these outputs, by asset. Its index and models load when they are first needed.

    `folder` is a release's own: it gives the release's id, and keeps an index that is made again.
    With `hide_held_out`, the engine does not find the texts that are held out for measuring.
    """
    with _reporting_damage(outputs, kb, None):
        entities = Entities.load(outputs["entities"])
        if len(entities) > _LARGE_KB:
            gc.collect()  # An earlier engine has cycles, which would keep its index in memory.
        return Engine(outputs, kb, entities, folder, hide_held_out)


@dataclass(eq=False)
class Engine:
    """Answers queries from one release's models. Calls from several threads take turns."""

    outputs: Mapping[str, Path]
    kb: str
    entities: Entities
    folder: Path | None
    hide_held_out: bool

    def __post_init__(self) -> None:
        self.release = self.folder.name if self.folder else ""
        self.tasks = [task for task, asset in TASK_MODELS.items() if asset in self.outputs]
        self._lock = threading.RLock()

    def map(
        self, queries: Sequence[Query], *, top: int, under: str | None = None, model: str = HYBRID
    ) -> list[Match]:
        """The answer for each whole phrase."""
        with self._running("map"):
            spans = [phrase_span(query, self.index) for query in queries]
            predict = partial(self.phrases.predict, under=under, model=model)
            phrases = self.cells.read([query.text for query in queries], spans, predict, top)
            matches = []
            for query, span, phrase in zip(queries, spans, phrases, strict=True):
                stale = query.candidates and candidate_problems(query.candidates, self.entities)
                notes = [_read_as(span), *(stale or ())]
                if query.attributes and phrase.whole.prediction.confidence < _IN_DOUBT:
                    notes += self.phrases.requirements(span)
                matches.append(decide_phrase(phrase, self.entities, top, self.release, notes))
            return matches

    def explain(self, query: Query, ids: Sequence[str]) -> list[str]:
        """The evidence that each of these entities would have as the answer for a phrase."""
        with self._running("map"):
            entities = [self.entities.number[entity_id] for entity_id in ids]
            return self.phrases.explain(phrase_span(query, self.index), entities) if ids else []

    def locate(self, text: str, entity_id: str) -> tuple[int, int, Assertion]:
        """Where a phrase says an entity that a reviewer gave it, and what it asserts of it."""
        if entity_id not in self.entities.number:  # An earlier release's answer.
            return 0, len(text), "affirmed"
        with self._running():
            return self.cells.locate(text, self.entities.number[entity_id])

    def link(
        self, queries: Sequence[Query], *, top: int, under: str | None = None, nested: bool = False
    ) -> list[list[Link]]:
        """For each query, the link of its span or, without one, of each mention in its text."""
        if len(queries) > _LINKED_TOGETHER:
            parts = (
                queries[at : at + _LINKED_TOGETHER]
                for at in range(0, len(queries), _LINKED_TOGETHER)
            )
            return [
                links
                for part in parts
                for links in self.link(part, top=top, under=under, nested=nested)
            ]
        with self._running("link"):
            branch = None if under is None else self.entities.branch(under)
            marked = self._marked([q for q in queries if q.start is not None], top, under, branch)
            found = self._found([q for q in queries if q.start is None], under, branch, nested)
            links = []
            for query in queries:
                mentions = next(found) if query.start is None else [next(marked)]
                matches = [self._decide(query, prediction, top) for _, prediction in mentions]
                spans = [span for span, _ in mentions]
                said = self.asserted(query, [s[2:4] for s in spans], [m.match_id for m in matches])
                links.append([_link(*each) for each in zip(spans, matches, said, strict=True)])
            return links

    def asserted(
        self, query: Query, spans: Sequence[tuple[int, int]], ids: Sequence[str | None]
    ) -> list[Asserted]:
        """What a text asserts of each of these spans, which mean the entities of these ids."""

        def names(at: int) -> list[str]:
            return [] if meant[at] is None else self.index.names_of(meant[at])

        with self._running():
            meant: list[Any] = [self.entities.number.get(entity_id or "") for entity_id in ids]
            said = self.assertions.read(query.text, spans, names)
            if not any(each.cues for each in said):
                return said
            # A cue may be part of a name that is not among the spans, as in "No social smile".
            found, taken = self.disambiguator.finder.find(query.text, query.context or ""), {*spans}
            others = [m for m in found if m.span[2:4] not in taken and " " in m.span.surface]
            meant += [mention.candidates[0].entity for mention in others]
            spans = [*spans, *(mention.span[2:4] for mention in others)]
            return self.assertions.read(query.text, spans, names)[: len(ids)] if others else said

    def marked_mention(self, query: Query, branch: np.ndarray | None = None) -> Mention:
        """The mention that a query marks, with its candidates."""
        mention = self.disambiguator.finder.names.marked(marked_span(query, self.entities))
        if branch is None:
            return mention
        return mention._replace(candidates=[c for c in mention.candidates if branch[c.entity]])

    def named(self, text: str) -> set[str]:
        """The ids of the entities that have the text as a name."""
        with self._running():
            found = self.index.shared(AliasIndex).find(text, _NAMES, frozenset([Form.TEXT]))
        return {self.entities.ids[alias.entity] for alias in found}

    def differs(self, text: str, attributes: tuple[tuple[str, str], ...], entity_id: str) -> bool:
        """Whether a row's attributes speak against an entity, or for a namesake in its place."""
        from kblink.engine.channels.attributes import Attributes

        if not self.entities.attribute_kinds:
            return False
        entity = self.entities.number[entity_id]
        namesakes = self.named(text) | self.named(self.entities.names[entity])
        with self._running("map"):
            rivals = {self.entities.number[each] for each in namesakes}
            return self.index.shared(Attributes).differs(attributes, entity, rivals)

    @cached_property
    def index(self) -> TextIndex:
        outputs = {**self.outputs, "index": current_index(self.outputs, self.folder, self)}
        return TextIndex.load(outputs, self.entities, self.hide_held_out)

    @cached_property
    def cells(self) -> "CellReader":
        from kblink.engine.cells import CellReader

        return CellReader(self.index, lambda: self.assertions)

    @cached_property
    def phrases(self) -> "PhrasePredictor":
        from kblink.engine.ranking.predictor import PhrasePredictor

        return PhrasePredictor(self.index, self._disambiguate if "link" in self.tasks else None)

    @cached_property
    def disambiguator(self) -> "Disambiguator":
        from kblink.engine.disambiguation.disambiguator import Disambiguator

        return Disambiguator(self.index)

    @cached_property
    def recogniser(self) -> "Recogniser":
        from kblink.engine.recognition.detector import Detector
        from kblink.engine.recognition.recogniser import Recogniser

        ranker = (lambda: self.phrases) if "map" in self.tasks else None
        finder, folder = self.disambiguator.finder, self.outputs.get("detector")
        return Recogniser(self.index, finder, ranker, Detector.load(folder), folder)

    @cached_property
    def assertions(self) -> AssertionReader:
        return AssertionReader.load(self.outputs.get("cues"), self.index.vocabulary.languages.texts)

    def _marked(
        self, queries: Sequence[Query], top: int, under: str | None, branch: np.ndarray | None
    ) -> Iterator[tuple[Span, Prediction]]:
        """Each query's marked span, with K-NED's prediction or else one that `map` would accept."""
        mentions, again = tee(self.marked_mention(query, branch) for query in queries)
        found = list(zip(self.disambiguator.predict(again), mentions, strict=True))
        unnamed = [m.span for _, m in found if not m.candidates and m.span.given is None]
        mapped = {}
        if unnamed and "map" in self.tasks:
            phrases = [phrase_span(Query(s.expanded, s.context), self.index) for s in unnamed]
            both = zip(unnamed, self.phrases.predict(phrases, top, under), strict=True)
            mapped = {
                s: p for s, p in both if self._decide(Query(""), p, 1).match_status == "accept"
            }
        for prediction, mention in found:
            yield mention.span, mapped.get(mention.span, prediction) if mapped else prediction

    def _found(
        self, queries: Sequence[Query], under: str | None, branch: np.ndarray | None, nested: bool
    ) -> Iterator[list[tuple[Span, Prediction]]]:
        from kblink.engine.recognition.predictions import predict_found

        texts = [(query.text, query.context or "") for query in queries]
        allowed = [allowed_entities(query, branch, self.entities) for query in queries]
        yield from predict_found(self.recogniser, self.disambiguator, texts, allowed, under, nested)

    def _disambiguate(self, phrase: Span) -> Prediction:
        mention = self.disambiguator.finder.names.marked(in_context(phrase))
        return next(self.disambiguator.predict([mention]))

    def _decide(self, query: Query, prediction: Prediction, top: int, *notes: str) -> Match:
        problems = candidate_problems(query.candidates, self.entities) if query.candidates else []
        return decide(prediction, self.entities, top, self.release, [*notes, *problems])

    @contextmanager
    def _running(self, task: Task | None = None) -> Iterator[None]:
        if task and task not in self.tasks:
            raise KblinkError(
                f"{self.kb} was not built for {task}. Run `kblink add {self.kb} --task map --task "
                f"link`, then `kblink build {self.kb}`."
            )
        with self._lock, _reporting_damage(self.outputs, self.kb, self.folder):
            yield


@contextmanager
def _reporting_damage(outputs: Mapping[str, Path], kb: str, cache: Path | None) -> Iterator[None]:
    """Name a damaged output if the block fails. Hashing a release is too slow to do first."""
    try:
        yield
    except Exception as error:
        if isinstance(error, KblinkError) and not isinstance(error, Damaged):
            raise
        discard_if_damaged(cache)
        for asset, folder in outputs.items():
            # An export and `match` keep no manifests.
            if (folder.parent.parent.name == "outputs") and not Output.load(folder).intact():
                raise KblinkError(
                    f"The stored {asset} of {kb} is damaged ({folder}). "
                    f"`kblink build {kb}` makes it again."
                ) from error
        raise


def _link(span: Span, match: Match, asserted: Asserted) -> Link:
    cues = " and ".join(f'"{span.text[start:end]}"' for start, end in asserted.cues)
    evidence = match.match_evidence + f"; {asserted.assertion}, by {cues}" * bool(cues)
    said: dict[str, Any] = {"match_evidence": evidence, "match_assertion": asserted.assertion}
    return Link(**vars(match) | said, start=span.start, end=span.end, mention=span.surface)


def _read_as(span: Span) -> str:
    if span.expanded == span.text:
        return ""
    is_defined = expand_abbreviations(span.text, span.context) != span.text
    return f'read as "{span.expanded}"' + ", from the context" * is_defined
