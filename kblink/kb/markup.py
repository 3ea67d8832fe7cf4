"""Streams an XML file, after checking that it is whole and self-contained."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, iterparse
from xml.parsers import expat

from kblink.errors import KblinkError
from kblink.kb.sources import SourceFile

MAX_DEPTH = 200

_CUT_SHORT = (
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_PARTIAL_CHAR,
)


def check_xml(file: SourceFile) -> bool:
    """Refuse a damaged XML document, and return whether it is plain.

    Plain XML is UTF-8, with no DTD, no CDATA and no comment inside a text.
    Expat itself refuses entities that expand without measure.
    """
    parser = expat.ParserCreate(namespace_separator=" ")
    depth, plain = 0, not file.head.startswith("\ufffd")  # UTF-16's byte-order mark.
    leaf = commented = False

    def on_start(*_: object) -> None:
        nonlocal depth, leaf, commented
        depth, leaf, commented = depth + 1, True, False
        if depth > MAX_DEPTH:
            raise file.error(f"elements nest over {MAX_DEPTH} deep", parser.CurrentLineNumber)

    def on_end(_: str) -> None:
        nonlocal depth, leaf, plain
        plain = plain and not (leaf and commented)
        depth, leaf = depth - 1, False

    def on_comment(_: str) -> None:
        nonlocal commented
        commented = True

    def on_declaration(_version: object, encoding: str | None, _standalone: object) -> None:
        nonlocal plain
        plain = plain and (encoding or "utf-8").lower() == "utf-8"

    def on_dtd_or_cdata(*_: object) -> None:
        nonlocal plain
        plain = False

    def on_external(_context: object, _base: object, address: str | None, _public: object) -> int:
        raise KblinkError(
            f"{file.at(parser.CurrentLineNumber)}: it includes the external entity {address}, "
            "and kblink fetches nothing. Put that text into the file."
        )

    parser.StartElementHandler = on_start
    parser.EndElementHandler = on_end
    parser.CommentHandler = on_comment
    parser.XmlDeclHandler = on_declaration
    parser.StartDoctypeDeclHandler = parser.StartCdataSectionHandler = on_dtd_or_cdata
    parser.ExternalEntityRefHandler = on_external
    try:
        with file.open() as stream:
            # Expat starts an unfinished token afresh with each piece, so small pieces are slow.
            while piece := stream.read(2**22):
                parser.Parse(piece)
            parser.Parse(b"", True)
    except expat.ExpatError as error:
        if (problem := expat.ErrorString(error.code)) in _CUT_SHORT:
            raise file.cut_short(error.lineno) from None
        raise file.error(f"bad XML: {problem}", error.lineno) from None
    except (ValueError, LookupError):
        raise KblinkError(f"{file} is in an encoding that is not read. Save it as UTF-8.") from None
    return plain


def xml_events(file: SourceFile) -> Iterator[tuple[str, Element]]:
    """The start and the end of each element. Clear those that are done with, to bound memory."""
    check_xml(file)
    with file.open() as stream:
        try:
            yield from iterparse(stream, ("start", "end"))
        except ParseError as error:
            raise file.error(f"bad XML: {error}") from None
