"""How late a synthesizer answers: test signals, onset detectors, trials and their figures."""
