"""Many annotation files together: which of them to read, and which recordings they are about."""
