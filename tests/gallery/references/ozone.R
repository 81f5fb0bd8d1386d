fit <- glm(Ozone ~ Temp + Wind, Gamma("log"), airquality)
shape <- MASS::gamma.shape(fit)
found <- unname(coef(summary(fit, dispersion = 1 / shape$alpha))[, 1:2])
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", MASS ", packageVersion("MASS"), ": glm and gamma.shape"),
  parameters = list(
    Intercept = found[1, ], Temp = found[2, ], Wind = found[3, ],
    shape = c(shape$alpha, shape$SE)
  )
), auto_unbox = TRUE, digits = 6), "\n")
