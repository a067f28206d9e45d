"""The service's benchmark and its trials of endurance, against the real command and broker."""
