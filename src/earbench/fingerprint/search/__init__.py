"""Finding stored tracks in a query: `candidates` votes, `align` verifies, `scanner` drives both."""
