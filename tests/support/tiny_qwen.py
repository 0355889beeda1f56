"""A Qwen3-VL of two million random weights, with SmolLM2's tokens and a template of the same shape."""

_SPECIAL = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
_TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | map(attribute='function.name') | join(' ') }}<|im_end|>\n"
    "{% endif %}{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}{% endfor %}"
    "{% for call in turn.tool_calls or [] %}<tool_call>"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments }}}</tool_call>{% endfor %}'
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write_tiny_qwen(folder):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.add_tokens(_SPECIAL, special_tokens=True)
    tokenizer.chat_template = _TEMPLATE
    names = ("vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id")
    size = {"hidden_size": 32, "intermediate_size": 64}
    rope = {"rope_type": "default", "mrope_section": [4, 2, 2], "mrope_interleaved": True, "rope_theta": 1e4}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16}
    config = transformers.Qwen3VLConfig(
        text_config=size
        | heads
        | {"vocab_size": len(tokenizer), "num_hidden_layers": 2, "rope_parameters": rope},
        vision_config=size
        | {"depth": 2, "num_heads": 2, "out_hidden_size": 32, "deepstack_visual_indexes": [0]},
        tie_word_embeddings=True,
        **dict(zip(names, tokenizer.convert_tokens_to_ids(_SPECIAL), strict=True)),
    )
    transformers.set_seed(0)
    model = transformers.Qwen3VLForConditionalGeneration(config)
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    pixels = {"shortest_edge": 64**2, "longest_edge": 128**2}
    for part in (model, tokenizer, transformers.Qwen2VLImageProcessorPil(patch_size=16, size=pixels)):
        part.save_pretrained(folder)
    return folder
