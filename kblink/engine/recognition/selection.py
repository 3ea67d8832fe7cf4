"""Choosing the mentions to report among a text's weighed proposals."""

from collections.abc import Iterable, Iterator

from kblink.engine.recognition.detector import Detector
from kblink.engine.recognition.proposals import Document, Proposal
from kblink.text.sentences import Gap

_LEAST_NESTED = 0.15


def select_mentions(document: Document, detector: Detector, nested: bool) -> list[Proposal]:
    """The likeliest proposals, of which none has all the words of another unless `nested`.

    Until complete labels say otherwise, a longest name only gives way to another mention.
    """

    def is_likely(proposal: Proposal) -> bool:
        return bool(detector.alone) and proposal.probability >= detector.least

    def excludes(one: Proposal, other: Proposal) -> bool:
        shorter, longer = sorted((one, other), key=lambda proposal: len(proposal.words))
        is_conjunct = shorter.words < longer.words and _is_coordination(longer, document)
        return shorter.words <= longer.words and not (is_conjunct and is_likely(other))

    chosen: dict[Proposal, None] = {}
    ranked = sorted(document.proposals, key=lambda p: (-p.probability, p.start, p.entities))
    for proposal in ranked:
        is_wanted = is_likely(proposal) or (proposal.is_longest_name and not detector.counts)
        if is_wanted and not any(excludes(r, proposal) for r in proposal.rivals if r in chosen):
            chosen[proposal] = None
    for proposal in ranked if nested else ():
        taken = [rival.words for rival in proposal.rivals if rival in chosen]
        is_inside = any(words > proposal.words for words in taken)
        is_name = proposal.mention is not None and (is_inside or not detector.counts)
        is_loose = proposal.row is not None and proposal.alone >= _LEAST_NESTED
        if (is_name or is_loose) and proposal.words not in taken:
            chosen[proposal] = None
    return sorted(_with_own_spans(chosen, document), key=lambda p: (p.start, -p.end))


def _is_coordination(proposal: Proposal, document: Document) -> bool:
    inside = range(min(proposal.words) + 1, max(proposal.words) + 1)
    return any(at > 0 and document.words[at].gap >= Gap.CONJUNCTION for at in inside)


def _with_own_spans(proposals: Iterable[Proposal], document: Document) -> Iterator[Proposal]:
    """The proposals with no span twice, as a reviewer decides by span.

    Of the two in "thin upper and lower lips", the less likely keeps only the words that differ.
    """
    spans: dict[tuple[int, int], Proposal] = {}
    for proposal in sorted(proposals, key=lambda proposal: proposal.mention is None):
        same = spans.get((proposal.start, proposal.end))
        if same and proposal.mention is None and (own := proposal.words - same.words):
            proposal.start, proposal.end = document.span_of(own)
        if spans.setdefault((proposal.start, proposal.end), proposal) is proposal:
            yield proposal
