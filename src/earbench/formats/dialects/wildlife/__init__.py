"""The tables of programs and data sets in bioacoustics."""
