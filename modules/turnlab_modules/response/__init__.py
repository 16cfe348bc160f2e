"""Models that predict the system's next turn."""
