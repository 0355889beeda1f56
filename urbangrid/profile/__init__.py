"""Region profiling after UrbanAgent: agents that each read one modality, use tools, and then confer."""
