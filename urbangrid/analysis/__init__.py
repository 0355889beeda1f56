"""What analysts do with an output folder: load, query, summarize, export and compare it."""
