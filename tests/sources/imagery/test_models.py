"""The loaders on small checkpoints of the published formats, and the real photos with a real model."""

import functools
import os
import sys
from collections import OrderedDict
from types import ModuleType
from unittest import mock

import numpy as np
import pytest

from sources.imagery.models.place_pulse import FILES, PlacePulse, read_checkpoint
from tests.support.imagery import build_images, manifest, pixels, town, write_photos
from tests.support.projects import indicators, provenance, publish, write_project
from urbangrid.errors import InputError

pytestmark = pytest.mark.slow
VIT = "torchvision.models.vision_transformer"


def save_place_pulse(path):
    """Pickle a small model under the published classes' names, and return the same in torch's own layers."""
    import torch
    from torch import nn

    modules = {name: ModuleType(name) for name in ("Model_01", "torchvision", "torchvision.models", VIT)}

    def named(module, name, *layers, **members):
        setattr(
            modules[module],
            name,
            type(name, (nn.Sequential if layers else nn.Module,), {"__module__": module}),
        )
        made = getattr(modules[module], name)(*layers)
        for key, member in members.items():
            setattr(made, key, member)
        return made

    layer = nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", 1e-6, batch_first=True, norm_first=True).eval()
    mlp = named(VIT, "MLPBlock", layer.linear1, nn.GELU(), nn.Dropout(0.5), layer.linear2, nn.Dropout(0.5))
    block = named(
        VIT, "EncoderBlock", ln_1=layer.norm1, self_attention=layer.self_attn, ln_2=layer.norm2, mlp=mlp
    )
    position, token = nn.Parameter(torch.randn(1, 5, 8)), nn.Parameter(torch.randn(1, 1, 8))
    encoder = named(VIT, "Encoder", pos_embedding=position, layers=nn.Sequential(block), ln=nn.LayerNorm(8))
    head = nn.Sequential(nn.Linear(8, 8), nn.ReLU(True), nn.Linear(8, 8), nn.ReLU(True), nn.Linear(8, 2))
    vit = named(
        VIT,
        "VisionTransformer",
        image_size=32,
        norm_layer=functools.partial(nn.LayerNorm, eps=1e-6),
        conv_proj=nn.Conv2d(3, 8, 16, 16),
        class_token=token,
        encoder=encoder,
        heads=nn.Sequential(OrderedDict(head=head)),
    )
    with mock.patch.dict(sys.modules, modules):
        torch.save(named("Model_01", "Net", model=vit), path)

    def score(colour):
        normal = (torch.tensor(colour) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
            [0.229, 0.224, 0.225]
        )
        patch = vit.conv_proj(normal.reshape(1, 3, 1, 1).expand(1, 3, 16, 16)).reshape(1, 1, 8)
        tokens = layer(torch.cat([token, *[patch] * 4], 1) + position)
        return 10 * head(encoder.ln(tokens)[0, 0]).softmax(0)[1].item()

    return score


def test_place_pulse_scores_match_torchs_own_layers_and_are_cached_by_hash(tmp_path, monkeypatch):
    import torch

    torch.manual_seed(0)
    (tmp_path / "weights").mkdir()
    scorers = {quality: save_place_pulse(tmp_path / "weights" / name) for quality, name in FILES.items()}
    write_photos(tmp_path / "p", {"a.jpg": (100, 100, "red"), "b.jpg": (900, 300, "navy")})
    config = town(
        tmp_path, street={"path": "p", "outdoor_filter": "none", "perception": {"weights": "weights"}}
    )
    table = indicators(publish(config))
    colours = [pixels(config, entry)[0, 0].tolist() for entry in build_images(config, "street")[1]]
    for quality, score in scorers.items():
        assert table[quality].tolist() == pytest.approx(list(map(score, colours)), abs=0.006)
    monkeypatch.setattr(PlacePulse, "load", None)
    assert indicators(publish(config, tmp_path / "again"))["safe"].tolist() == table["safe"].tolist()


def test_a_checkpoint_runs_no_code(tmp_path):
    import torch

    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(MakesAFolder(), tmp_path / "safety.pth")
    with pytest.raises(InputError, match="was not run"):
        read_checkpoint(tmp_path / "safety.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("family", "seen", "verdict"), [("upernet", 4, (True, 1)), ("segformer", 5, (False, 0))]
)
def test_segmentation_checkpoints_give_verdicts(tmp_path, family, seen, verdict):
    import transformers

    labels = {"id2label": dict(enumerate(["wall", "building", "sky", "floor", "tree", "ceiling"]))}
    small = {"hidden_sizes": [8] * 4, "depths": [1] * 4}
    if family == "upernet":
        backbone = transformers.ConvNextConfig(**small, out_features=[f"stage{n}" for n in (1, 2, 3, 4)])
        settings = transformers.UperNetConfig(
            backbone_config=backbone, hidden_size=8, use_auxiliary_head=False, **labels
        )
    else:
        settings = transformers.SegformerConfig(**small, num_attention_heads=[1] * 4, **labels)
    model = transformers.AutoModelForSemanticSegmentation.from_config(settings)
    model.decode_head.classifier.bias.data[seen] = 100
    model.save_pretrained(tmp_path / "m")
    (tmp_path / "m/preprocessor_config.json").write_text(
        '{"image_processor_type": "SegformerImageProcessor", "size": 64}'
    )
    write_photos(tmp_path / "p", {"a.jpg": (100, 100, "red"), "b.jpg": (900, 300, "navy")})
    _, entries = build_images(town(tmp_path, street={"path": "p", "outdoor_filter": "m"}), "street")
    assert [(entry.outdoor, entry.green_share) for entry in entries] == [verdict] * 2


def test_the_real_photos_go_from_folder_to_cell_scores_with_smolvlm(reference, tmp_path):
    model = {"name": "HuggingFaceTB/SmolVLM-256M-Instruct", "image_size": 128}
    street = {
        "path": str(reference / "data/street/mapillary"),
        "per_cell": 25,
        "views": 1,
        "outdoor_filter": "none",
    }
    config = write_project(
        tmp_path,
        offline=False,
        years=[2024],
        indicators=["safe", "beautiful", "street_image_count"],
        sources={"street": street | {"perception": {"model": model}}},
        cities={
            "stuttgart": {"boundary": [9.16, 48.76, 9.18, 48.78]},
            "singapore": {"boundary": [103.81, 1.31, 103.82, 1.32]},
        },
    )
    output = publish(config)
    table, listed = indicators(output), manifest(output)
    assert table["street_image_count"].sum() == len(listed) == listed["author"].count() == 25
    scores = table[["safe", "beautiful"]].to_numpy()
    has_photos = table["street_image_count"].to_numpy() > 0
    assert np.isnan(scores[~has_photos]).all()
    assert ((scores[has_photos] >= 0) & (scores[has_photos] <= 10)).all()
    assert "SmolVLM" in provenance(output).loc[("stuttgart", 2024, "safe"), "series"]
