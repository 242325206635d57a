"""The distribution types: batches that do the work, and one public face."""
