"""Families of atoms. Each file says how one is fitted, and how it weighs observations."""
