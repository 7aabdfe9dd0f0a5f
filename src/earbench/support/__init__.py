"""Mechanisms that are not particular to audio. There is one of each."""
