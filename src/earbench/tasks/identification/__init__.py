"""Identification: a tool stores references, and then says which of them a recording holds."""
