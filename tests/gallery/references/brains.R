fit <- survival::survreg(survival::Surv(brain) ~ log(body), MASS::mammals, dist = "lognormal")
found <- unname(summary(fit)$table[, 1:2])
rows <- data.frame(body = c(0.1, 60))
# The expected weight, and its error by the delta method.
slopes <- cbind(1, log(rows$body), fit$scale^2)
expected <- unname(exp(predict(fit, rows, type = "lp") + fit$scale^2 / 2))
error <- expected * sqrt(rowSums(slopes %*% vcov(fit) * slopes))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", survival ", packageVersion("survival"), ": survreg"),
  parameters = list(
    Intercept = found[1, ], `log(body)` = found[2, ],
    sigma = fit$scale * c(1, found[3, 2])
  ),
  predictions = list(rows = rows, mean = expected, error = error)
), auto_unbox = TRUE, digits = 6), "\n")
