"""The formats of speech research and of subtitles."""
