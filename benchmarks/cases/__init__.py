"""The cases of speed.py, by topic."""
