"""Beat-SSL (arXiv 2601.16147): its network, pseudo-labels, soft targets and objective."""
