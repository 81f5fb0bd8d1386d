table <- MASS::GAGurine
loss <- function(p) {
  mu <- p[2] + p[3] * pmin(table$Age - p[1], 0) + p[4] * pmax(table$Age - p[1], 0)
  -sum(dnorm(log(table$GAG), mu, ifelse(table$Age < 1, p[5], p[6]), log = TRUE))
}
start <- c(knot = 2, level = 2.5, early = -0.4, late = -0.1, sd_infants = 0.3, sd_others = 0.3)
fit <- optim(start, loss, method = "BFGS", control = list(reltol = 1e-14, parscale = abs(start)))
# The loss has a kink at every age, so the errors come from the expected information.
p <- fit$par
is_early <- table$Age < p[1]
slopes <- cbind(-ifelse(is_early, p[3], p[4]), 1, pmin(table$Age - p[1], 0), pmax(table$Age - p[1], 0))
errors <- sqrt(diag(solve(crossprod(slopes / ifelse(table$Age < 1, p[5], p[6])))))
errors <- c(errors, p[5:6] / sqrt(2 * c(sum(table$Age < 1), sum(table$Age >= 1))))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": optim"),
  parameters = setNames(Map(c, unname(p), unname(errors)), names(start))
), auto_unbox = TRUE, digits = 6), "\n")
