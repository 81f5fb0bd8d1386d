library(survival)
fit <- survreg(Surv(time, cens) ~ treat, MASS::gehan, dist = "exponential")
found <- unname(summary(fit)$table[, 1:2])
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", survival ", packageVersion("survival"), ": survreg"),
  parameters = list(Intercept = found[1, ], `treat[control]` = found[2, ])
), auto_unbox = TRUE, digits = 6), "\n")
