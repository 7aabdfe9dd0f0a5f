"""Work on a Dask cluster. Nothing else in earbench knows of Dask."""

from earbench.cluster.pool import LOCAL, Cluster
from earbench.cluster.session import current_session

__all__ = ["LOCAL", "Cluster", "current_session"]
