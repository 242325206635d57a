"""Laws of several columns: mixtures of Gaussians, seen through a monotone map of each column."""
