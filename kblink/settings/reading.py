"""How a KB's source is read."""

from kblink.settings.section import Section


class Reading(Section):
    """Options of the readers, beyond format, roots and languages."""

    encoding: str = "utf-8"
    """The encoding of a KB that is a text table."""
    sheet: str | None = None
    """The sheet of a KB that is an XLSX file."""
