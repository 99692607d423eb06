# Run by outside.py, in the folder of the data: writes the seconds, then a row for each lambda.
suppressMessages(library(glmnet))
given <- as.numeric(commandArgs(trailingOnly = TRUE))
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
y <- numbers("y")
lambdas <- numbers("lambdas")
X <- if (file.exists("indices")) {
  sparseMatrix(i = numbers("indices"), p = numbers("indptr"), x = numbers("values"),
               dims = c(length(y), given[1]), index1 = FALSE)
} else {
  matrix(numbers("values"), length(y))
}
fit <- function(lambdas) {
  glmnet(X, y, "binomial", alpha = given[2], lambda = lambdas, standardize = FALSE,
         control = list(thresh = given[3], maxit = 1e7, fdev = 0, devmax = 1))
}
invisible(fit(100 * lambdas[1]))
seconds <- system.time(model <- fit(lambdas))[["elapsed"]]
writeBin(c(seconds, as.vector(rbind(as.matrix(model$beta), model$a0))), "out")
