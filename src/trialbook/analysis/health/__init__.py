"""What is wrong with a suite. Nothing here calls an agent, a model or a user's own check."""
