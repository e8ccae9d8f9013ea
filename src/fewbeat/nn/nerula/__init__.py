"""NERULA (arXiv 2405.19348): its network and objective."""
