"""Pretrained models that read street images. Nothing here loads torch until an image is not in the cache."""
