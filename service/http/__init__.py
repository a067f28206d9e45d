"""Records over HTTP, and their verdicts in the response."""
