table <- MASS::GAGurine
loss <- function(p) {
  mu <- p[2] + p[3] * pmin(table$Age - p[1], 0) + p[4] * pmax(table$Age - p[1], 0)
  -sum(dnorm(log(table$GAG), mu, ifelse(table$Age < 1, p[5], p[6]), log = TRUE))
}
start <- c(knot = 2, level = 2.5, early = -0.4, late = -0.1, sd_infants = 0.3, sd_others = 0.3)
fit <- optim(start, loss, method = "BFGS", control = list(reltol = 1e-14, parscale = abs(start)))
# The likelihood is far from quadratic in the knot, so this averages weighted fits over a grid of them.
p <- fit$par
w <- ifelse(table$Age < 1, p[5], p[6])^-2
fits <- sapply(seq(0.5, 15, 0.01), function(knot) {
  X <- cbind(1, pmin(table$Age - knot, 0), pmax(table$Age - knot, 0))
  own <- lm.wfit(X, log(table$GAG), w)
  V <- solve(crossprod(X, w * X))
  c((log(det(V)) - sum(w * own$residuals^2)) / 2, knot, own$coefficients, 0, diag(V))
})
share <- prop.table(exp(fits[1, ] - max(fits[1, ])))
p[1:4] <- fits[2:5, ] %*% share
errors <- sqrt(((fits[2:5, ] - p[1:4])^2 + fits[6:9, ]) %*% share)
errors <- c(errors, p[5:6] / sqrt(2 * c(sum(table$Age < 1), sum(table$Age >= 1))))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": optim, and lm.wfit over a grid of knots"),
  parameters = setNames(Map(c, unname(p), unname(errors)), names(start))
), auto_unbox = TRUE, digits = 6), "\n")
