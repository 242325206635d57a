"""Covers, packings and dimensions of finite metric spaces, on arrays only."""
