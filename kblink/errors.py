"""The one exception that callers need to know."""


class KblinkError(Exception):
    """A problem that the user can fix. The message gives the cause and the remedy."""
