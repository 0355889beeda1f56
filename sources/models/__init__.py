"""Language models: a local Hugging Face model or any OpenAI-compatible endpoint, behind one cache."""

from sources.models.client import ModelClient, open_model

__all__ = ["ModelClient", "open_model"]
