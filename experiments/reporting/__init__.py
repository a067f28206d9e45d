"""From an experiment's findings to CSV, Markdown, LaTeX, plots and HTML."""
