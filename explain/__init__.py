"""`sigfleet explain`: finds out why a record fails. It never changes a verdict."""
