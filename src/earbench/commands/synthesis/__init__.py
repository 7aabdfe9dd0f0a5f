"""The commands for tools that return audio: comparing folders, `latency` and `render`."""
