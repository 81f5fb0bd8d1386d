fit <- lm(cbind(Sepal.Length, Sepal.Width, Petal.Length) ~ 0 + Species, iris)
S <- estVar(fit); sds <- sqrt(diag(S)); R <- cov2cor(S); df <- fit$df.residual
found <- list()
for (a in colnames(S)) {
  for (s in levels(iris$Species)) {
    found[[sprintf("mu[%s,%s]", s, a)]] <- c(coef(fit)[paste0("Species", s), a], sds[[a]] / sqrt(50))
  }
  found[[sprintf("sigma[%s]", a)]] <- sds[[a]] * c(1, 1 / sqrt(2 * df))
  for (b in setdiff(colnames(S), a)) {
    found[[sprintf("Omega[%s,%s]", a, b)]] <- c(R[a, b], (1 - R[a, b]^2) / sqrt(df))
  }
}
source <- paste0("R ", getRversion(), ": lm, with large-sample errors for sds and correlations")
cat(jsonlite::toJSON(list(source = source, parameters = found), auto_unbox = TRUE, digits = 6), "\n")
