fit <- lme4::lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
found <- unname(coef(summary(fit))[, 1:2])
rows <- data.frame(Days = c(0.5, 4.25, 11), Subject = c(308, 335, 372))
# The covariance of the fixed and the random effects together, at the estimated variances.
joint <- function(d) {
  own <- outer(as.character(d$Subject), levels(lme4::sleepstudy$Subject), "==")
  cbind(1, d$Days, (own %x% t(c(1, 0))) + (own %x% t(c(0, 1))) * d$Days)
}
precision <- crossprod(joint(lme4::sleepstudy)) / sigma(fit)^2
precision[-(1:2), -(1:2)] <- precision[-(1:2), -(1:2)] + diag(18) %x% solve(lme4::VarCorr(fit)$Subject)
errors <- sqrt(diag(joint(rows) %*% solve(precision, t(joint(rows)))))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", lme4 ", packageVersion("lme4"), ": lmer"),
  parameters = list(Intercept = found[1, ], Days = found[2, ]),
  predictions = list(rows = rows, mean = unname(predict(fit, rows)), error = errors)
), auto_unbox = TRUE, digits = 6), "\n")
