"""Tools that are Python code, which runs in a supervised child process."""
