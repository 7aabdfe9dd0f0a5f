"""What `earbench review` asks a listener, and how it keeps the answers. The page is in `review`."""
