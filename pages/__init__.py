"""The dashboard: one page a file. Pages draw; they never calculate."""
