"""The formatting that a text keeps when it is copied from a page or a rich-text field."""

import re

_INLINE = "a|b|em|font|i|mark|span|strong|sub|sup|u"
_BREAKING = "br|div|h[1-6]|li|ol|p|td|tr|ul"
_TAG = re.compile(rf"(?i)</?(?:{_INLINE}|({_BREAKING}))(?:\s+[\w-]+=[^<>]*)?\s*/?>")


def without_tags(text: str) -> str:
    """The text as a page shows it: a tag such as <b> may stand inside a word."""
    return _TAG.sub(lambda tag: "\n" if tag[1] else "", text)


def with_tags_blanked(text: str) -> str:
    """The text with spaces, or a line break, for each HTML formatting tag. Offsets hold."""
    return _TAG.sub(lambda tag: ("\n" if tag[1] else "").ljust(len(tag[0])), text)
