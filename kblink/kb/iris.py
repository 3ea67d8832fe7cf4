"""IRIs written as the ids that people use."""

import re

_OBO_PURL = re.compile(r"https?://purl\.obolibrary\.org/obo/([A-Za-z][A-Za-z0-9_]*?)_([^_/#]+)")


def compact(iri: str) -> str:
    if purl := _OBO_PURL.fullmatch(iri):
        return f"{purl[1]}:{purl[2]}"
    return iri
