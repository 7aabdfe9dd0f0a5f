"""An index on disk: a SQLite `catalogue` of tracks, and `segment` files of their peaks and keys."""
