"""Work on a Dask cluster. Nothing else in earbench knows of Dask."""

from earbench.cluster.pool import Cluster
from earbench.cluster.session import current_session

__all__ = ["Cluster", "current_session"]
