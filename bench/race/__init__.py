"""Races restride against its peers from Python, and checks every result."""
