"""The summaries, the documents beside the data, and the report."""
