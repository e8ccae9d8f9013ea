"""What every part shares: the recording, lead names, errors, cards, metrics, threads and progress."""
