y <- faithful$waiting
cost <- function(p) -sum(log(p[1] * dnorm(y, p[2], p[4]) + (1 - p[1]) * dnorm(y, p[3], p[5])))
fit <- optim(c(0.4, 55, 80, 6, 6), cost, hessian = TRUE, control = list(reltol = 1e-14, maxit = 9999))
found <- asplit(cbind(fit$par, sqrt(diag(solve(fit$hessian)))), 1)
names(found) <- c("share[short]", "mu[short]", "mu[long]", "sigma[short]", "sigma[long]")
cat(jsonlite::toJSON(list(source = paste0("R ", getRversion(), ": optim"), parameters = found),
  auto_unbox = TRUE, digits = 6), "\n")
