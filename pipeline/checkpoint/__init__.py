"""All of resuming: the journal of a job, and how a later run takes it up."""
