"""Transcripts: what was said in recordings, or what a recogniser heard in them.

A file is either the *whole* transcript of the recording that it is named after (plain text,
subtitles, a recogniser's JSON), or a *listing* of many utterances under their names (Kaldi's
`text`, a table, a manifest).
"""
