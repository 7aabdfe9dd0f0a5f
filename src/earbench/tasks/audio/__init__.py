"""Audio: a tool returns sound, which is measured against the recording."""
