"""Where prompts come from, and the only place where they are kept."""
