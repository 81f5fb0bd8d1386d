# Given its three scales the model is normal, so a grid over those gives the posterior itself.
rows <- data.frame(speed = c(4, 5.5, 12.5, 21, 25, 28))
x <- c(cars$speed, rows$speed) / 21
own <- seq_len(nrow(cars))
grid <- expand.grid(sd = exp(seq(2, 6.5, 0.25)), l = exp(seq(-3, 2, 0.25)), s = exp(seq(2.3, 3.2, 0.1)))
each <- apply(grid, 1, function(g) {
  k <- 63.8^2 + g["sd"]^2 * exp(-outer(x, x, "-")^2 / (2 * g["l"]^2))
  root <- chol(k[own, own] + diag(g["s"]^2, length(own)))
  z <- backsolve(root, cars$dist - 43, transpose = TRUE)
  across <- backsolve(root, k[own, -own], transpose = TRUE)
  mean <- 43 + drop(z %*% across)
  prior <- dt(g["sd"] / 63.8, 3) * dgamma(1 / g["l"], 2.86, 0.389) / g["l"]^2 * dexp(g["s"], 0.0392)
  c(log(prior * prod(g)) - sum(z^2 / 2 + log(diag(root))), g, mean, g^2, mean^2 + diag(k)[-own] - colSums(across^2))
})
moments <- matrix(each[-1, ] %*% proportions(exp(each[1, ] - max(each[1, ]))), ncol = 2)
found <- cbind(moments[, 1], sqrt(moments[, 2] - moments[, 1]^2))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": quadrature, with the same priors"),
  parameters = setNames(asplit(found[1:3, ], 1), c("sdgp_gpspeed", "lscale_gpspeed", "sigma")),
  predictions = list(rows = rows, mean = found[-(1:3), 1], error = found[-(1:3), 2])
), auto_unbox = TRUE, digits = 6), "\n")
