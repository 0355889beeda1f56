"""A Hugging Face model in this process, on the GPU if there is one."""

from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sources.models.pictures import fitted
from sources.models.tool_text import CALL_TAG, spelled_out, split_calls
from urbangrid.chat import Message, RefusedError, Reply, Request
from urbangrid.config.models import ModelSpec
from urbangrid.errors import InputError
from urbangrid.hashing import digest
from urbangrid.provenance import Gap, Status


class LocalModel:
    concurrency = 1

    def __init__(self, spec: ModelSpec, folder: Path | None, *, offline: bool = False) -> None:
        self.name = spec.name
        # A folder's weights may be trained again under the same name.
        files = sorted(file for file in folder.iterdir() if file.is_file()) if folder else []
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        self.fingerprint = digest(stamps or spec.name, spec.revision, spec.image_size)
        self._spec = spec
        self._folder = folder
        self._offline = offline

    def complete(self, request: Request) -> Reply:
        model, processor = self._loaded
        import torch

        inputs = self._inputs(request).to(model.device)
        prompt_length = inputs["input_ids"].shape[1]
        room = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if room and prompt_length >= room:
            raise RefusedError(f"a prompt of {prompt_length:,} tokens is past the {room:,} of {self.name}")
        sampling = {"temperature": request.temperature} if request.temperature else {}
        with torch.inference_mode(), torch.random.fork_rng(enabled=request.seed is not None):
            if request.seed is not None:
                torch.manual_seed(request.seed)
            output = model.generate(
                **inputs, max_new_tokens=request.max_tokens, do_sample=bool(sampling), **sampling
            )
        tokens = output[0, prompt_length:].tolist()
        text = processor.decode(tokens, skip_special_tokens=True).strip()
        text, calls = split_calls(text) if request.tools else (text, ())
        ends = model.generation_config.eos_token_id
        ended = tokens[-1] in (ends if isinstance(ends, list) else [ends])
        return Reply(text, calls, not ended, prompt_length, len(tokens))

    def _inputs(self, request: Request) -> Any:
        processor = self._loaded[1]
        sees = hasattr(processor, "image_processor")
        if not sees and any(message.pictures for message in request.messages):
            raise InputError(f"{self.name} reads no images; choose a vision-language model, or send none")
        knows_tools = CALL_TAG in str(processor.chat_template)
        messages = request.messages if knows_tools else spelled_out(request.messages, request.tools)
        return processor.apply_chat_template(
            [self._turn(message, sees) for message in messages],
            tools=[tool.schema() for tool in request.tools] if knows_tools and request.tools else None,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )

    def _turn(self, message: Message, sees: bool) -> dict[str, Any]:
        parts = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image", "image": fitted(part, self._spec.image_size)}
            for part in message.parts
        ]
        turn: dict[str, Any] = {"role": message.role, "content": parts if sees else message.text}
        if message.tool_calls:
            turn["tool_calls"] = [
                {"type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.tool_calls
            ]
        return turn

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        if not (find_spec("torch") and find_spec("transformers")):
            raise Gap(Status.NEEDS_EXTRA, f"to run {self.name} here, install the extra: urbangrid[ml]")
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        source = str(self._folder or self.name)
        where = {
            "revision": self._spec.revision,
            "local_files_only": self._offline,
            "trust_remote_code": False,
        }
        device = self._spec.device or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            config = transformers.AutoConfig.from_pretrained(source, **where)
            if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
                kind, reader = transformers.AutoModelForImageTextToText, transformers.AutoProcessor
            else:
                kind, reader = transformers.AutoModelForCausalLM, transformers.AutoTokenizer
            processor = reader.from_pretrained(source, **where)
            # Half precision is several times slower on a CPU.
            model = kind.from_pretrained(source, dtype=torch.float32 if device == "cpu" else "auto", **where)
            model.to(torch.device(device)).eval()
        except (OSError, ValueError, ImportError, RuntimeError, AssertionError) as error:
            if self._offline and not self._folder and isinstance(error, OSError):
                raise Gap(
                    Status.OFFLINE, f"the project is offline and {self.name} is not downloaded"
                ) from None
            raise InputError(f"cannot load {self.name}: {str(error).strip().splitlines()[0]}") from None
        if not processor.chat_template:
            raise InputError(f"{self.name} has no chat template; choose an instruction-tuned model")
        if self._spec.image_size and config.model_type in ("idefics3", "smolvlm"):
            _one_tile(processor, config, self._spec.image_size)
        return model, processor


def _one_tile(processor: Any, config: Any, size: int) -> None:
    """SmolVLM enlarges every image and cuts it into 17 tiles, which would undo `image_size`."""
    token_pixels = config.vision_config.patch_size * config.scale_factor
    side = max(min(size, config.vision_config.image_size) // token_pixels, 1)
    images = processor.image_processor
    images.do_image_splitting = False
    images.size = images.max_image_size = {"longest_edge": side * token_pixels}
    processor.image_seq_len = side**2
