"""The prior for several numeric columns: three experts on warped scores, and their blend."""
