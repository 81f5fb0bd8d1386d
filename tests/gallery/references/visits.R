fit <- pscl::hurdle(ftv ~ age | age + smoke, MASS::birthwt)
count <- unname(summary(fit)$coefficients$count[, 1:2])
# pscl models the chance of passing the hurdle.
zero <- unname(summary(fit)$coefficients$zero[, 1:2]) %*% diag(c(-1, 1))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", pscl ", packageVersion("pscl"), ": hurdle"),
  parameters = list(
    Intercept = count[1, ], age = count[2, ],
    hu_Intercept = zero[1, ], hu_age = zero[2, ], hu_smoke = zero[3, ]
  )
), auto_unbox = TRUE, digits = 6), "\n")
