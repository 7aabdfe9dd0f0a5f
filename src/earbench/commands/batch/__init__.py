"""FAI-PEP's specs, run in mini-batches so that a target never holds the whole data set.

All that earbench knows of FAI-PEP, from its JSON to its scripts and metric lines, is in here.
"""
