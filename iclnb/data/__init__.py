"""What is to be learned: the problem, its teacher and tasks, and the law of its prompts."""
