"""Whether this machine can do what the project file asks."""

from importlib.util import find_spec

from urbangrid.config.training import TrainingSpec
from urbangrid.errors import InputError

_PACKAGES = ("torch", "transformers", "peft", "trl", "accelerate")
_INSTEAD = (
    "To use a GPU elsewhere, set training.launcher. To try the small CPU preset, pass --preset cpu or "
    "set 'training: cpu'"
)


def check_hardware(spec: TrainingSpec) -> None:
    needs_gpu = f"{spec.model} is set to train on a GPU"
    if not all(map(find_spec, _PACKAGES)):
        also = f"; and {needs_gpu}. {_INSTEAD}" if spec.device == "cuda" else ""
        raise InputError(f"training needs the extra urbangrid[ml]{also}")
    if spec.device == "cpu":
        return
    import torch

    if not (found := torch.cuda.device_count()):
        raise InputError(f"{needs_gpu}, and this machine has no GPU that torch can use. {_INSTEAD}")
    if found < spec.gpus:
        raise InputError(f"training.gpus is {spec.gpus}, and this machine has {found}")


def describe_hardware(spec: TrainingSpec, processes: int) -> str:
    import torch

    return f"{processes} x {torch.cuda.get_device_name()}" if spec.device == "cuda" else "CPU"
