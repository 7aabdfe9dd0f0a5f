"""Loading suite files. What is particular to one kind of result is read by that result's task."""

from earbench.suite.loader import load_suites, load_tool_entries
from earbench.suite.model import Suite, SuiteFile
from earbench.suite.schema import json_schema

__all__ = ["Suite", "SuiteFile", "json_schema", "load_suites", "load_tool_entries"]
