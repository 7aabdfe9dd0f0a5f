"""The entries of a suite file, as every task reads them: keys, values, globs and tools."""
