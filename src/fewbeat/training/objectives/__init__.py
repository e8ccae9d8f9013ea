"""What the objectives share, and fine-tuning. Each paper's objective is in its own folder."""
