"""Finding stored tracks in a query."""
