"""What the review app shows of a queue and of one item, as plain values for JSON."""

from typing import Any

import numpy as np
import polars as pl

from kblink.engine.decide import unanswered
from kblink.engine.decisions import Decisions
from kblink.kb.entities import Entities
from kblink.results import Query
from kblink.review.batch import stored_answers
from kblink.review.queue import Queue
from kblink.review.reasons import REASONS
from kblink.review.states import review_states
from kblink.serving.live import OpenRelease
from kblink.tables.cells import flat
from kblink.tables.columns import column_key, find_column
from kblink.tables.results import MAP_COLUMNS
from kblink.tables.texts import as_offsets
from kblink.workspace.decisions import Decision

View = dict[str, Any]

_CANDIDATES, _COLUMNS, _LONGEST_CELL = 7, 40, 500


def decision_view(decision: Decision, entities: Entities) -> View:
    """A record as the JSON API gives it. A withdrawal has null for `entity_ids`."""
    number = entities.number
    return {
        **{name: getattr(decision, name) for name in ("text", "context", "start", "end")},
        "attributes": dict(decision.attributes),
        "entity_ids": None if decision.withdrawn else decision.entity_ids,
        "names": [entities.names[number[i]] if i in number else None for i in decision.entity_ids],
        **{n: getattr(decision, n) for n in ("all_of", "comment", "author", "decided_at")},
    }


def progress_view(queue: Queue) -> View:
    """How much needed a person and how much is left, in distinct texts and in rows."""
    waiting, done = queue.waiting, queue.is_decided & (queue.status != "accept")
    counts = [int(np.count_nonzero(holds & waiting)) for holds in queue.reasons.T]
    return {
        "waiting": {"texts": int(waiting.sum()), "rows": int(queue.rows @ waiting)},
        "done": {"texts": int(done.sum()), "rows": int(queue.rows @ done)},
        "rows": int(queue.rows.sum()),
        "reasons": dict(zip(REASONS, counts, strict=True)),
    }


def entry_view(queue: Queue, item: int) -> View:
    """An item as a line of the queue, with all that is needed to approve it."""
    entities, (version, decision, decided) = queue.answerer.entities, queue.states[item]
    ids = decided if decision else queue.suggestion(item)
    return {
        "item": item,
        "start": queue.queries[item].start,
        "end": queue.queries[item].end,
        "label": queue.surfaces[item][:200],
        "attributes": [value for _, value in queue.queries[item].attributes],
        "rows": int(queue.rows[item]),
        "status": "decided" if decision else str(queue.status[item]),
        "confidence": round(float(queue.confidence[item]), 2),
        "entity_ids": ids,
        "names": [entities.names[entities.number[i]] for i in ids],
        "comment": decision.comment if decision else "",
        "reranked": queue.is_reranked(item) and not decision,
        "version": version,
    }


def item_view(
    queue: Queue, item: int, opened: OpenRelease, span: tuple[int, int] | None = None
) -> View:
    """An item in full or, with `span`, another mention of its text."""
    query, under = queue.queries[item], queue.batch.options.get("under")
    if span and span != query[2:4]:
        query = query._replace(start=span[0], end=span[1], candidates=None)
        same = [at for at in queue.in_text(item) if queue.queries[at][2:4] == span]
        if same:
            return item_view(queue, same[0], opened)
        view = query_view(query, opened, under)
    else:
        (row,), ids = queue.table[item].to_dicts(), queue.candidates(item)
        view = _view(query, opened, under, queue.suggestion(item), ids) | {
            "status": row["match_status"],
            "confidence": round(float(queue.confidence[item]), 2),
            "evidence": row["match_evidence"],
            "assertion": row["match_assertion"],
            "reasons": [REASONS[at] for at in np.flatnonzero(queue.reasons[item])],
            "precedent": queue.precedent(item),
        }
    view |= {"item": item, "rows": int(queue.rows[item]), "row": queue.table["row"][item]}
    view["columns"] = _other_columns(queue, view["row"])
    if queue.batch.task == "link":
        view["mentions"] = _mentions(queue, item, queue.answerer.decisions())
        view["is_marked"] = _is_marked(queue, view["row"])
    return view


def query_view(query: Query, opened: OpenRelease, under: str | None = None) -> View:
    """A phrase or a span that is in no queue, with the live release's candidates."""
    engine, match = opened.answerer.engine, unanswered("", "", is_refused=False)
    under = opened.answerer.still_under(under)
    if query.start is not None and "link" in engine.tasks:
        match = engine.link([query], top=_CANDIDATES, under=under)[0][0]
    if "map" in engine.tasks and not match.match_ranking:
        phrase = Query(query.text[query.start : query.end], attributes=query.attributes)
        match = engine.map(
            [query if query.start is None else phrase], top=_CANDIDATES, under=under
        )[0]
    suggestion = [part["id"] for part in match.match_parts] or [*filter(None, [match.match_id])]
    ranked = [entry["id"] for entry in match.match_ranking]
    return _view(query, opened, under, suggestion, ranked) | {
        "status": match.match_status,
        "confidence": round(match.match_confidence, 2),
        "evidence": match.match_evidence,
        "assertion": match.match_assertion,
        "reasons": [],
    }


def _view(
    query: Query, opened: OpenRelease, under: str | None, suggestion: list[str], ranked: list[str]
) -> View:
    answerer, entities = opened.answerer, opened.answerer.entities
    ((version, decision, decided),) = review_states(answerer, [query], under)
    history = answerer.decisions().history(query)
    chosen = list(dict.fromkeys([*decided, *suggestion]))
    ids = list(dict.fromkeys([*chosen, *ranked]))[: max(_CANDIDATES, len(chosen))]
    return {
        **{name: getattr(query, name) for name in ("text", "context", "start", "end")},
        "attributes": dict(query.attributes),
        "suggestion": list(dict.fromkeys(suggestion)),
        "candidates": opened.lookup.candidates(query, ids),
        "decision": decision and decision_view(decision, entities) | {"current_ids": decided},
        "history": [decision_view(each, entities) for each in reversed(history)],
        "version": version,
    }


def _is_marked(queue: Queue, row: int) -> bool:
    """Whether the file itself gave this row's span, so that it can have no other."""
    if not queue.original or not (start := find_column(queue.original.table, "start")):
        return False
    return as_offsets(queue.original.table[start][row - 1 : row]).item() is not None


def _other_columns(queue: Queue, row: int) -> list[tuple[str, str]]:
    if not queue.original:
        return []
    table, source = queue.original
    shown = {
        column_key(name) for name in filter(None, (source.column, source.context, *MAP_COLUMNS))
    }
    others = [table[n][row - 1 : row] for n in table.columns if column_key(n) not in shown]
    cells = flat(pl.DataFrame(others[:_COLUMNS])).to_dicts() if others else [{}]
    return [
        (name, str(cell)[:_LONGEST_CELL]) for name, cell in cells[0].items() if cell is not None
    ]


def _mentions(queue: Queue, item: int, decisions: Decisions) -> list[View]:
    """Every mention of an item's text, as the reviewers have left them."""
    text = Query(*queue.queries[item][:2])
    items = [at for at in queue.in_text(item) if queue.queries[at].start is not None]
    found: list[Any] = stored_answers(queue.table[items], "link")
    links = queue.answerer.decided_links(text, found, decisions, None, 1)
    decided = {(each.start, each.end) for each in decisions.on_mentions(text)}
    return [
        {
            "start": link.start,
            "end": link.end,
            "name": link.match_name,
            "assertion": link.match_assertion,
            "status": link.match_status,
            "decided": (link.start, link.end) in decided,
        }
        for link in links
    ]
