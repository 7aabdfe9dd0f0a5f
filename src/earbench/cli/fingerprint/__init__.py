"""`earbench fingerprint` and its subcommands."""
