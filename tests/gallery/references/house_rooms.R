# On brms's basis, and given its three scales, the model is normal. A grid over those gives the rest.
data <- brms::make_standata(medv ~ gp(rm, k = 20, c = 1.25), MASS::Boston)
x <- cbind(1, data$Xgp_1[data$Jgp_1, ])
y <- data$Y - 22.53
shown <- match(c(3.561, 4.97, 6.208, 7.007, 8.069, 8.78), MASS::Boston$rm)
grid <- expand.grid(sd = exp(seq(1, 5, 0.2)), l = exp(seq(-4.6, 0.4, 0.2)), s = exp(seq(1.65, 1.95, 0.03)))
each <- apply(grid, 1, function(g) {
  sds <- c(23, g["sd"] * sqrt(sqrt(2 * pi) * g["l"]) * exp(-(g["l"] * data$slambda_1)^2 / 4))
  root <- chol(diag(21) + crossprod(x) * outer(sds, sds) / g["s"]^2)
  z <- backsolve(root, sds * crossprod(x, y) / g["s"]^2, transpose = TRUE)
  across <- backsolve(root, sds * t(x[shown, ]), transpose = TRUE)
  mean <- 22.53 + drop(crossprod(z, across))
  prior <- dt(g["sd"] / 23, 3) * dgamma(1 / g["l"], 1.494, 0.05661) / g["l"]^2 * dexp(g["s"], 0.109)
  fit <- sum(dnorm(y, 0, g["s"], log = TRUE)) + sum(z^2 / 2 - log(diag(root)))
  c(log(prior * prod(g)) + fit, g, mean, g^2, mean^2 + colSums(across^2))
})
moments <- matrix(each[-1, ] %*% proportions(exp(each[1, ] - max(each[1, ]))), ncol = 2)
found <- cbind(moments[, 1], sqrt(moments[, 2] - moments[, 1]^2))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", brms ", packageVersion("brms"), ": quadrature on its basis"),
  parameters = setNames(asplit(found[1:3, ], 1), c("sdgp_gprm", "lscale_gprm", "sigma")),
  predictions = list(
    rows = data.frame(rm = MASS::Boston$rm[shown]), mean = found[-(1:3), 1], error = found[-(1:3), 2]
  )
), auto_unbox = TRUE, digits = 6), "\n")
