"""Records from an MQTT broker, and their verdicts back to it."""
