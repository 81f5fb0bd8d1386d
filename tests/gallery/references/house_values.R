fit <- glmmTMB::glmmTMB(medv ~ log(lstat) + rm + ptratio, MASS::Boston, glmmTMB::t_family())
found <- unname(coef(summary(fit))$cond[, 1:2])
logs <- unname(summary(fit$sdr, "fixed")[5:6, ])
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", glmmTMB ", packageVersion("glmmTMB"), ": glmmTMB"),
  within = 0.8, why = "The posterior of nu is skewed to the right, so its mean lies above its mode.",
  parameters = list(
    Intercept = found[1, ], `log(lstat)` = found[2, ], rm = found[3, ], ptratio = found[4, ],
    nu = exp(logs[2, 1]) * c(1, logs[2, 2])
  )
), auto_unbox = TRUE, digits = 6), "\n")
