"""Training on real prompts. It never imports `iclnb.theory`, as each is the other's check."""
