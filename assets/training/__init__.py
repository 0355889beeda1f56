"""Training and inference. An asset works out a stage's card, and a Pipes process does what the card says."""
