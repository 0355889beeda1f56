"""The six vision transformers that Hou et al. (2024) trained on Place Pulse 2.0.

Each file is a pickle of a whole model. It is read with torch's restricted unpickler, which may make only
plain layers, and empty stand-ins for the authors' and torchvision's classes: no code from a file runs.
"""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sources.imagery.models.pretrained import PretrainedModel, Values
from urbangrid.catalog import PERCEPTIONS
from urbangrid.config import Project
from urbangrid.config.imagery import PLACE_PULSE, PerceptionSpec
from urbangrid.errors import InputError

REVISION = "402164b5418525089fc6bc074478c7d3c6c64659"
FILES = {quality: f"{'safety' if quality == 'safe' else quality}.pth" for quality in PERCEPTIONS}
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_VIT = "torchvision.models.vision_transformer"


class PlacePulse(PretrainedModel):
    version = "1"
    files = tuple(FILES.values())

    def __init__(self, project: Project, spec: PerceptionSpec, batch_size: int) -> None:
        revision = spec.revision or (REVISION if spec.weights == PLACE_PULSE else None)
        super().__init__(project, spec.weights, revision, batch_size)
        if not (self.folder or revision):
            raise InputError(f"{spec.weights} is not a folder; for a repository, pin its 'revision'")

    @property
    def series(self) -> str:
        return (
            f"Place Pulse 2.0 ({self.name}@{(self.fingerprint if self.folder else str(self.revision))[:8]})"
        )

    def load(self, device: str) -> Callable[[list[Image.Image]], list[Values]]:
        import torch

        models = {quality: read_checkpoint(self._file(name)).to(device) for quality, name in FILES.items()}
        side = models["safe"].image_size

        def infer(images: list[Image.Image]) -> list[Values]:
            resized = np.array([image.resize((side, side), Image.Resampling.BILINEAR) for image in images])
            pixels = torch.tensor((resized / 255 - _MEAN) / _DEVIATION, dtype=torch.float32, device=device)
            columns = [
                (10 * _logits(model, pixels.permute(0, 3, 1, 2)).softmax(1)[:, 1]).tolist()
                for model in models.values()
            ]
            rows = zip(*columns, strict=True)
            return [{quality: round(s, 2) for quality, s in zip(models, row, strict=True)} for row in rows]

        return infer

    def _file(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        if self.folder:
            return self.folder / name
        offline = self.project.offline
        return Path(hf_hub_download(self.name, name, revision=self.revision, local_files_only=offline))


class _Ignored:
    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def read_checkpoint(path: Path) -> Any:
    """The file's vision transformer, as a tree of layers."""
    import torch
    from torch import nn

    containers = ("Model_01.Net", f"{_VIT}.VisionTransformer", f"{_VIT}.Encoder", f"{_VIT}.EncoderBlock")
    allowed = [
        *(nn.Conv2d, nn.Dropout, nn.GELU, nn.LayerNorm, nn.Linear, nn.MultiheadAttention, nn.ReLU),
        *(nn.Sequential, nn.modules.linear.NonDynamicallyQuantizableLinear, set),
        *((type("Container", (nn.Module,), {}), name) for name in containers),
        (type("Mlp", (nn.Sequential,), {}), f"{_VIT}.MLPBlock"),
        (_Ignored, "functools.partial"),
    ]
    try:
        with torch.serialization.safe_globals(allowed):
            return torch.load(path, map_location="cpu", weights_only=True).model.eval()
    except (pickle.UnpicklingError, EOFError, AttributeError):
        raise InputError(
            f"{path} holds something other than a Place Pulse model, so it was not run"
        ) from None


def _logits(vit: Any, pixels: Any) -> Any:
    import torch

    patches = vit.conv_proj(pixels).flatten(2).transpose(1, 2)
    tokens = torch.cat([vit.class_token.expand(len(pixels), -1, -1), patches], 1) + vit.encoder.pos_embedding
    for block in vit.encoder.layers:
        normal = block.ln_1(tokens)
        tokens = tokens + block.self_attention(normal, normal, normal, need_weights=False)[0]
        tokens = tokens + block.mlp(block.ln_2(tokens))
    return vit.heads(vit.encoder.ln(tokens)[:, 0])
