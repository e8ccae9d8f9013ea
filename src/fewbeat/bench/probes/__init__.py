"""The experiments of the Beat-SSL and NERULA papers: probes on a pretrained encoder."""
