"""Telling the language of a list of names."""

from collections.abc import Sequence

from kblink.text.frequency import common_words
from kblink.text.tokens import segmented_words

_SAMPLE = 1000
_LEAST_LEAD = 1.2
_MUCH_LIKE_ENGLISH = ("fr", "nl", "es", "it")
"""Over half of a name's words in these languages may be in the English list too."""


def identify_language(names: Sequence[str]) -> str:
    """The names' language. It is English unless clearly more of their words are another's.

    Names are no sentences, and the identifier takes English ones with Latin roots for Italian.
    """
    sample = " ".join(names[:: max(1, len(names) // _SAMPLE)]).lower()
    words = [word for word in segmented_words(sample) if word.isalpha()]

    def known(tag: str) -> int:
        return sum(map(common_words(tag).__contains__, words))

    def leads(tag: str) -> bool:
        return known(tag) > _LEAST_LEAD * known("en") + 1

    if 2 * known("en") > len(words) and not any(map(leads, _MUCH_LIKE_ENGLISH)):
        return "en"  # The identifier takes a second to load.
    import py3langid

    tag = str(py3langid.classify(sample)[0])
    return tag if leads(tag) else "en"
