"""A saved model: JSON, safetensors and Parquet, and no pickle."""

import json
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel

from urbangrid.config.profile import ProfileSpec
from urbangrid.profile import files
from urbangrid.profile.scale import RankScale
from urbangrid.store import Store


class Head(BaseModel):
    """How the opinions on one indicator become a prediction."""

    method: str
    agents: list[str]
    margin: float
    validation_error: list[float]
    scale: RankScale


class ModelCard(BaseModel):
    spec: ProfileSpec
    year: int
    size_m: float
    """The side of a square as large as the usual training region."""
    synthetic: bool
    """Whether it learnt from any synthetic region."""
    encoder: str | None
    heads: dict[str, Head]


@dataclass(frozen=True)
class SavedModel:
    store: Store
    id: str
    card: ModelCard

    @classmethod
    def current(cls, store: Store) -> Self:
        model_id = json.loads(files.read_file(store, files.CURRENT_MODEL))["id"]
        card = files.read_file(store, f"{files.MODELS}/{model_id}/model.json")
        return cls(store, model_id, ModelCard.model_validate_json(card))

    def path(self, name: str) -> str:
        return f"{files.MODELS}/{self.id}/{name}"
