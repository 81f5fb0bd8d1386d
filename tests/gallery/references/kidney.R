library(survival)
fit <- survreg(Surv(time, status) ~ age + factor(sex), kidney)
found <- unname(summary(fit)$table[, 1:2])
# survreg models the log of the scale, and has the log of 1 / shape. Ours is the log of the mean.
slope <- c(1, 0, 0, fit$scale * digamma(1 + fit$scale))
intercept <- c(found[1, 1] + lgamma(1 + fit$scale), sqrt(slope %*% vcov(fit) %*% slope))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", survival ", packageVersion("survival"), ": survreg"),
  parameters = list(
    Intercept = intercept, age = found[2, ], `sex[2]` = found[3, ],
    shape = c(1, found[4, 2]) / fit$scale
  )
), auto_unbox = TRUE, digits = 6), "\n")
