"""From a source, through an engine and the replay guard, to a sink."""
