# Rscript mixsqp.R LIKELIHOODS GROUPS ATOMS: print the solver's seconds, then the weights.
# The file holds doubles, an atom at a time, with each group already scaled to a maximum of 1.
arguments <- commandArgs(trailingOnly = TRUE)
size <- as.integer(arguments[2:3])
likelihoods <- readBin(arguments[1], "double", prod(size))
dim(likelihoods) <- size
control <- list(tol.svd = 0, numiter.em = 10, normalize.rows = FALSE, verbose = FALSE)
invisible(mixsqp::mixsqp(diag(2) + 1, control = control))  # warm up
seconds <- system.time(fit <- mixsqp::mixsqp(likelihoods, control = control))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, fit$x)), "\n")
