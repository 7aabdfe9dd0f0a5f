"""Everything that exists only to agree with nas-eval 0.1.0, whose users' scripts keep working.

That is its keys, its files, its Python classes, and the detectors that `--legacy` selects. Their
known faults are kept, so that published numbers can be reproduced.
`docs/guides/nas-eval.md` lists them.
"""
