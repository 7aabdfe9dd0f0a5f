"""Suite files: their schema, includes and globs."""

from earbench.suite.loader import load_identifiers, load_suites
from earbench.suite.model import Gate, Suite, SuiteFile, Test
from earbench.suite.schema import json_schema

__all__ = ["Gate", "Suite", "SuiteFile", "Test", "json_schema", "load_identifiers", "load_suites"]
