"""The commands that measure identifiers on a folder of music: `robustness` and `scale`."""
