"""FAI-PEP's specs, run in mini-batches so that a target never holds the whole data set."""

from earbench.commands.batch.run import run_batch

__all__ = ["run_batch"]
