"""From sound to a fingerprint: spectral peaks, and the keys that are made of them."""
