"""Learning the prior for several numeric columns."""

from sparseprior.learning.vectors.model import learn_vectors as learn_vectors
