"""The formatting that a text keeps when it is copied from a page or a rich-text field."""

import re

_INLINE, _BREAKING = "a|b|em|font|i|span|strong|u", "br|div|li|ol|p|td|ul"
_TAG = re.compile(rf"(?i)</?(?:{_INLINE}|({_BREAKING}))(?:\s+[\w-]+=[^<>]*)?\s*/?>")


def without_tags(text: str) -> str:
    """The text with spaces, or a line break, for each HTML formatting tag. Offsets hold."""
    return _TAG.sub(lambda tag: ("\n" if tag[1] else "").ljust(len(tag[0])), text)
