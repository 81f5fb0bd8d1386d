loss <- function(p) {
  mu <- p[1] + p[2] * log(quakes$stations) + p[3] * quakes$depth
  kept <- pnorm(3.95, mu, p[4], lower.tail = FALSE, log.p = TRUE)
  -sum(dnorm(quakes$mag, mu, p[4], log = TRUE) - kept)
}
start <- c(Intercept = 2.7, `log(stations)` = 0.6, depth = -3e-4, sigma = 0.2)
fit <- optim(start, loss, method = "BFGS", hessian = TRUE, control = list(reltol = 1e-14, parscale = abs(start), ndeps = c(1e-4, 1e-4, 1e-5, 1e-4)))
found <- setNames(Map(c, unname(fit$par), unname(sqrt(diag(solve(fit$hessian))))), names(start))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": optim, of dnorm and pnorm"),
  parameters = found
), auto_unbox = TRUE, digits = 6), "\n")
