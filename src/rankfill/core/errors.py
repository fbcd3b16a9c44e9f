"""The one exception that users need to catch."""


class RankfillError(ValueError):
    """Input was refused. The message names the cause and its place."""
