"""`cluster()` and its result, and saved models. Start reading at `pipeline.py`."""
