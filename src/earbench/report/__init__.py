"""Views of a run: terminal, HTML and files."""
