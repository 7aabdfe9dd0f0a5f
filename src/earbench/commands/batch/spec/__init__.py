"""Reading a FAI-PEP specification."""
