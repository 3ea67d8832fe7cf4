"""Why a mention got its answer, in words."""

import numpy as np

from kblink.kb.entities import Entities
from kblink.linking.batch import WINDOW, window
from kblink.linking.knowledge import Scene
from kblink.linking.mentions import Mention
from kblink.linking.names import EXACT, INFLECTED, LOOSE, PARTIAL, REDEFINED, Name
from kblink.linking.network import REACH
from kblink.linking.tokens import Shape, tokenise

_WORDS_SHOWN = 3
_IDS_SHOWN = 5
_LEAST_PULL = 0.01
_LEAST_IDF = 0.5
_MATCHES = {
    EXACT: "matches a name",
    INFLECTED: "matches an inflected name",
    LOOSE: "matches a loose synonym",
    PARTIAL: "matches part of a name",
    REDEFINED: "matches a name, but its long form does not",
}


def how_found(mention: Mention, name: Name) -> str:
    """How the answer came to be a candidate."""
    subject = f'"{mention.surface}"'
    if mention.long_form:
        subject += f', defined as "{mention.long_form}",'
    if name.labelled:
        return f"{subject} has this label in {name.labelled:,} text{'s' * (name.labelled > 1)}"
    return f"{subject} {_MATCHES.get(name.trust, 'has this among its given candidates')}"


def concept_words(scene: Scene, row: int, mention: Mention) -> list[str]:
    """The words of the context that most favoured the chosen concept over its rivals."""
    assert scene.concepts
    pull = np.zeros(2 * WINDOW)
    pull[WINDOW - REACH : WINDOW + REACH] = scene.concepts.pull[row, : 2 * REACH]
    # The first collocations are single neighbours, so their pull is those words' too.
    pull[[WINDOW - 1, WINDOW, WINDOW - 2, WINDOW + 1]] += scene.concepts.pull[row, 2 * REACH :][:4]
    return _strongest(np.where(pull > _LEAST_PULL, pull, 0), mention)


def shared_words(scene: Scene, row: int, mention: Mention, entity: int) -> list[str]:
    """The rarest words that the context shares with the entity's text."""
    corpus, words = scene.knowledge.corpus, scene.batch.words[row]
    shared = (words[:, None] == corpus.entity_words[entity]).any(axis=1)
    shared &= (words[:, None] != scene.batch.own_words[row]).all(axis=1)
    return _strongest(corpus.idf[words] * shared * (corpus.idf[words] > _LEAST_IDF), mention)


def _strongest(weights: np.ndarray, mention: Mention) -> list[str]:
    """The words with the largest positive weights, as the text writes them."""
    tokens, (before, after) = tokenise(mention.text), window(mention)
    found: dict[str, str] = {}
    for column in sorted(np.flatnonzero(weights).tolist(), key=lambda column: -weights[column]):
        at = column - WINDOW + (before.stop if column < WINDOW else after.start)
        if 0 <= at < len(tokens.words) and tokens.shapes[at] != Shape.MARK:
            found.setdefault(tokens.words[at], mention.text[tokens.starts[at] : tokens.ends[at]])
    return list(found.values())[:_WORDS_SHOWN]


def quoted(words: list[str]) -> str:
    return ", ".join(f'"{word}"' for word in words)


def candidate_problems(ids: tuple[str, ...], entities: Entities) -> list[str]:
    """What was wrong with a row's given candidates."""
    problems = []
    for given in dict.fromkeys(ids):
        if given in entities.number:
            continue
        if current := entities.current(given):
            problems.append(f"candidate {given} is replaced by {', '.join(current)}")
        else:
            state = "retired" if given in entities.retired else "not in the KB"
            problems.append(f"candidate {given} is {state}")
    if len(problems) > _IDS_SHOWN:
        problems[_IDS_SHOWN:] = [f"{len(problems) - _IDS_SHOWN:,} more candidates are not current"]
    return problems
