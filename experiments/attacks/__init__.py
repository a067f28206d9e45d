"""What signatures catch in a sensor network under attack, and what they cannot."""
