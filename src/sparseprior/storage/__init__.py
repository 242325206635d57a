"""The saved file of a prior or a posterior."""
