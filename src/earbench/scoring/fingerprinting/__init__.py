"""The metrics of two public benchmarks of audio fingerprinting: Pexeso's toolkit, and BAF."""
