"""Checking the candidates that a row gives."""

from collections.abc import Sequence

from kblink.kb.entities import Entities

_IDS_SHOWN = 5


def candidate_problems(ids: Sequence[str], entities: Entities) -> list[str]:
    """What was wrong with a row's given candidates."""
    problems = []
    for given in dict.fromkeys(ids):
        current = entities.meant_by(given)
        if given in entities.retired:
            state = f"replaced by {', '.join(current)}" if current else "retired"
            problems.append(f"candidate {given} is {state}")
        elif not current:
            problems.append(f"candidate {given} is not in the KB")
    if len(problems) > _IDS_SHOWN:
        problems[_IDS_SHOWN:] = [f"{len(problems) - _IDS_SHOWN:,} more candidates are not current"]
    return problems
