"""Multi-agent collaborative reasoning. Its modules import torch; the rest of profiling does not."""
