"""JSON, XML and compression, in which several formats are written."""
