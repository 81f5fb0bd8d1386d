y <- log(window(lynx, 1875)); gaps <- outer(c(time(y)), c(time(y)), "-")
cost <- function(p) {
  root <- chol(p[2]^2 * exp(-gaps^2 / (2 * p[3]^2)) + diag(p[4]^2, length(y)))
  sum(log(diag(root))) + sum(backsolve(root, c(y) - p[1], transpose = TRUE)^2) / 2
}
fit <- optim(c(7, 1, 2, 0.3), cost, hessian = TRUE, control = list(reltol = 1e-14, maxit = 9999))
found <- asplit(cbind(fit$par, sqrt(diag(solve(fit$hessian)))), 1)
names(found) <- c("level", "amplitude", "length", "sigma")
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": optim"), parameters = found, within = 1, ratio = 1.6,
  why = "With 60 rows, the length and the sds are skewed to the right of their modes."
), auto_unbox = TRUE, digits = 6), "\n")
