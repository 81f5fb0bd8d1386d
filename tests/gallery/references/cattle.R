fit <- glmmTMB::glmmTMB(cbind(incidence, size - incidence) ~ period, lme4::cbpp, binomial, ziformula = ~1)
found <- unname(coef(summary(fit))$cond[, 1:2])
zero <- unname(coef(summary(fit))$zi[1, 1:2])
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", glmmTMB ", packageVersion("glmmTMB"), ": glmmTMB"),
  parameters = list(
    Intercept = found[1, ], `period[2]` = found[2, ],
    `period[3]` = found[3, ], `period[4]` = found[4, ],
    zi = c(plogis(zero[1]), dlogis(zero[1]) * zero[2])
  )
), auto_unbox = TRUE, digits = 6), "\n")
