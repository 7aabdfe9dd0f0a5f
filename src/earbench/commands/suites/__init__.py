"""The commands on suite files: `test`, `watch`, `bench`, `init` and `demo`."""
