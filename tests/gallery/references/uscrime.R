# The same posterior by Metropolis within Gibbs, with the prior as Piironen and Vehtari write it.
set.seed(1)
y <- log(MASS::UScrime$y)
X <- as.matrix(MASS::UScrime[names(MASS::UScrime) != "y"])
X[, colnames(X) != "So"] <- scale(X[, colnames(X) != "So"])
centres <- colMeans(X)
X <- sweep(X, 2, centres)
n <- nrow(X); p <- ncol(X); unit <- sqrt(mean((y - mean(y))^2))
XX <- crossprod(X); Xy <- crossprod(X, y)
variances <- function(local, s) with(list(v = (s[1] * local)^2), 4 * s[2] * v / (4 * s[2] + v))
by_local <- function(local) dnorm(b, 0, sqrt(variances(local, s)), TRUE) + dcauchy(local, log = TRUE) + log(local)
# s holds hs_global, hs_slab and sigma. This has the coefficients integrated out.
given <- function(s) {
  v <- variances(local, s)
  root <- chol(XX / s[3]^2 + diag(1 / v))
  pulled <- backsolve(root, Xy / s[3]^2, transpose = TRUE)
  fit <- sum(pulled^2) / 2 - sum((y - a)^2) / (2 * s[3]^2) - n * log(s[3]) - sum(log(diag(root)), log(v) / 2)
  prior <- dcauchy(s[1], 0, 0.5 / sqrt(n) * s[3], TRUE) - 3 * log(s[2]) - 2 / s[2] - s[3] / unit
  list(height = fit + prior + sum(log(s)), root = root, pulled = pulled)
}
local <- rep(1, p); s <- c(0.05, 1, unit)
draws <- matrix(0, 60000, p + 2, dimnames = list(NULL, c("Intercept", colnames(X), "sigma")))
for (i in seq_len(nrow(draws))) {
  a <- rnorm(1, mean(y), (n / s[3]^2 + (2.5 * unit)^-2)^-0.5)
  now <- given(s)
  other <- given(tried <- s * exp(rnorm(3) * c(0.5, 0.9, 0.14)))
  if (other$height + rexp(1) > now$height) { s <- tried; now <- other }
  b <- drop(backsolve(now$root, now$pulled + rnorm(p)))
  for (k in 1:2) {
    tried <- local * exp(1.5 * rnorm(p))
    local <- ifelse(by_local(tried) + rexp(p) > by_local(local), tried, local)
  }
  draws[i, ] <- c(a - sum(centres * b), b, s[3])
}
parameters <- apply(draws[-(1:1000), ], 2, function(x) c(mean(x), sd(x)), simplify = FALSE)
result <- list(
  source = paste0("R ", getRversion(), ": Metropolis within Gibbs, 60,000 sweeps"), parameters = parameters,
  within = 0.1, ratio = 1.1, why = "These are the same posterior's moments, so they are held more closely."
)
cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = 6), "\n")
