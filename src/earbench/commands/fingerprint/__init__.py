"""`earbench fingerprint`: what its subcommands do with an index."""
