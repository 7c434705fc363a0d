"""Each family of models finds its own checkpoint, and reads its limits, before any task runs."""
