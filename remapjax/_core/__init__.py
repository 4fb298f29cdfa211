"""What every layer shares. None of it is public."""
