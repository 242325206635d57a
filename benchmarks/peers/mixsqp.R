# Rscript mixsqp.R LIKELIHOODS GROUPS ATOMS: print the solver's seconds, then the weights.
# The file holds doubles, an atom at a time, with each group already scaled to a maximum of 1.
arguments <- commandArgs(trailingOnly = TRUE)
size <- as.integer(arguments[2:3])
likelihoods <- readBin(arguments[1], "double", prod(size))
dim(likelihoods) <- size
# The fastest setting found, with numiter.em from 0 to 20 and maxiter.activeset from 20 to 2,000.
control <- list(
  tol.svd = 0, numiter.em = 0, maxiter.activeset = 500, normalize.rows = FALSE, verbose = FALSE
)
invisible(mixsqp::mixsqp(diag(2) + 1, control = control))  # warm up
seconds <- system.time(fit <- mixsqp::mixsqp(likelihoods, control = control))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, fit$x)), "\n")
