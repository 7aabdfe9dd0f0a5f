"""What an output depends on, and whether any of that has changed since the output was made.

`survey` finds the files that a tool is seen to use from the outside, and `tracing` those that a
Python process opens. A `Tracker` records their states in a `Snapshot`, and checks during the run
that they stay so. An output carries the id of its snapshot, and is reused only while those
files are unchanged.
"""
