"""The paper's priors, samplers and bounds."""
