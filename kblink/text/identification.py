"""Telling the language of a list of names."""

from collections.abc import Sequence

from kblink.text.frequency import common_words
from kblink.text.tokens import segmented_words

_SAMPLE = 1000
_LEAST_LEAD = 1.2


def identify_language(names: Sequence[str]) -> str:
    """The names' language. It is English unless clearly more of their words are another's.

    Names are no sentences, and the identifier takes English ones with Latin roots for Italian.
    """
    import py3langid

    sample = " ".join(names[:: max(1, len(names) // _SAMPLE)]).lower()
    if (tag := str(py3langid.classify(sample)[0])) == "en":
        return tag
    words = [word for word in segmented_words(sample) if word.isalpha()]
    own, english = (sum(word in common_words(each) for word in words) for each in (tag, "en"))
    return tag if own > _LEAST_LEAD * english + 1 else "en"
