"""What profiling takes from outside besides the indicators' sources: search, place names and encoders."""
