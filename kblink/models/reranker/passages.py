"""What the cross-encoder reads of a candidate."""

from kblink.index.texts import TextIndex

_DEFINITION_WORDS = 18


def passage(index: TextIndex, row: int) -> str:
    """A name or label, with its entity's shown name and the start of its definition."""
    entity = int(index.entity[row])
    names = "; ".join(dict.fromkeys([index.text[row], index.entities.names[entity]]))
    first, last = index.offsets["definitions"][entity : entity + 2]
    if first == last:
        return names
    definition = index.text[int(index.groups["definitions"][first])]
    return f"{names}: {' '.join(definition.split()[:_DEFINITION_WORDS])}"
