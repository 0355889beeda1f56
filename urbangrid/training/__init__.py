"""Training: SFT, GRPO, LoRA and the contrastive baselines. The modules that train need the `ml` extra."""
