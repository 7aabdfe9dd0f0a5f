"""The formats that are used for any kind of sound."""
