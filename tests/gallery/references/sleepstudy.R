fit <- lme4::lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
found <- unname(coef(summary(fit))[, 1:2])
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", lme4 ", packageVersion("lme4"), ": lmer"),
  parameters = list(Intercept = found[1, ], Days = found[2, ])
), auto_unbox = TRUE, digits = 6), "\n")
