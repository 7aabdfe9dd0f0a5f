"""The annotations and matches of Pexeso's audio fingerprinting benchmark toolkit."""

from earbench.formats.dialects.base import Keys, Reading


def recognises(keys: Keys) -> bool:
    """Whether a header pairs references with queries, and is not that of the toolkit's scores."""
    return {"referenceid", "queryid"} <= keys and "fscore" not in keys


def apply(reading: Reading) -> None:
    """Take the query as the recording, and the reference that is heard in it as the label."""
    reading.format = "pexeso"
    reading.drop("labels")
    reading.prefer_named(file="queryid", label="referenceid", start="querybegin", end="queryend")
