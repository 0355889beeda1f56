"""Where images come from, and the pretrained models that read them."""
