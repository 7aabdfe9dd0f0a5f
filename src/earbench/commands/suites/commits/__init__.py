"""Running a suite with the tools of another commit: `--against` and `bisect`."""
