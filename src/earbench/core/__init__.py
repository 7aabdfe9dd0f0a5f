"""The words that every part uses: events, metrics, measurements and their statistics."""
