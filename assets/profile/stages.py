"""The stages in order, and whether each is stale.

A stage's *recipe* is a hash of its settings, its sources and the files of the stages that it reads.
"""

import hashlib
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from assets.profile.profiling import Product, Profiling, progress
from urbangrid.errors import InputError
from urbangrid.hashing import digest
from urbangrid.training.results import Result

Record = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    name: str
    description: str
    needs: tuple[str, ...]
    inputs: str
    """Its two functions are named rather than imported, which keeps loading the definitions cheap."""
    make: str
    version: str = "1"
    """Raise it when the same inputs would give other files."""

    def record(self, profiling: Profiling) -> Record | None:
        """What it last published, if that is all still there."""
        store = profiling.store
        record = store.read_json(self._record_file) if store.exists(self._record_file) else None
        return record if record and all(map(store.exists, record["files"])) else None

    def is_current(self, profiling: Profiling) -> bool:
        record = self.record(profiling)
        return record is not None and record["recipe"] == self._recipe(profiling)

    def materialize(self, profiling: Profiling) -> Record:
        """Make and publish its files, unless they are current."""
        store = profiling.store
        store.open()
        with store.lock("profile"):
            if not self.is_current(profiling):
                progress.info("%s", self.name)
                recipe = self._recipe(profiling)
                product: Product = resolve_name(f"assets.profile.{self.make}")(profiling)
                # Without its record the stage is stale, so a kill among the files below is made good.
                store.remove(self._record_file)
                for name, content in product.files.items():
                    store.publish(name, content)
                hashes = {
                    name: hashlib.sha256(content).hexdigest() for name, content in product.files.items()
                }
                about = {"files": list(hashes), "recipe": recipe, "version": digest(hashes)}
                store.publish_json(self._record_file, vars(product) | about)
            return store.read_json(self._record_file)

    @property
    def _record_file(self) -> str:
        return f"profile/stages/{self.name}.json"

    def _recipe(self, profiling: Profiling) -> str:
        upstream = []
        for name in self.needs:
            if (record := STAGES[name].record(profiling)) is None:
                raise InputError(f"materialize profile_{name} first")
            upstream.append(record["version"])
        return digest(self.version, upstream, resolve_name(f"assets.profile.{self.inputs}")(profiling))


_STAGES = (
    Stage(
        "regions", "The places to profile: squares around points, cities' cells or a sample of the world.",
        (), "regions:region_inputs", "regions:make_regions",
    ),
    Stage(
        "labels", "The split, and each target's value and its rank from 0 to 9.9 among the training regions.",
        ("regions",), "regions:label_inputs", "regions:make_labels",
    ),
    Stage(
        "evidence", "Each region's image, text, points of interest and buildings, and what its tools return.",
        ("regions",), "evidence:evidence_inputs", "evidence:make_evidence",
    ),
    Stage(
        "corpus", "A teacher's trajectories for SFT, and prompts for RL, in TRL's and VeRL's formats.",
        ("labels", "evidence"), "agents:corpus_inputs", "agents:make_corpus",
    ),
    Stage(
        "opinions", "Each agent's prediction, confidence and rationale, on regions that it did not train on.",
        ("labels", "evidence"), "agents:opinion_inputs", "agents:make_opinions",
    ),
    Stage(
        "predictions", "The collaboration, the methods it is compared with, and the saved model.",
        ("labels", "opinions"), "results:prediction_inputs", "results:make_predictions",
    ),
    Stage(
        "scores", "R², Spearman's rho and interval coverage of every method, on held-out regions.",
        ("predictions",), "results:score_inputs", "results:make_scores",
    ),
)  # fmt: skip
STAGES = {stage.name: stage for stage in _STAGES}


def fits_labels(profiling: Profiling, trained: Result) -> bool:
    """If not, it may have learnt from what are now the test regions."""
    labels = STAGES["labels"].record(profiling)
    return labels is not None and trained.card.labels == labels["version"]


def stale_stages(profiling: Profiling, until: str = "scores") -> list[Stage]:
    """Those that are stale, and those that read them, which may turn out not to be."""
    stale: dict[str, Stage] = {}
    for name, stage in STAGES.items():
        if set(stage.needs) & set(stale) or not stage.is_current(profiling):
            stale[name] = stage
        if name == until:
            break
    return list(stale.values())
