"""A loaded Hugging Face model and its chat template. Training and inference share them, so they agree."""
