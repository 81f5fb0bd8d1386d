fit <- mgcv::gam(accel ~ s(times), data = MASS::mcycle, method = "REML")
rows <- data.frame(times = c(3, 10, 15, 20, 25, 30, 35, 40, 50, 57))
found <- predict(fit, rows, se.fit = TRUE, unconditional = TRUE)
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", mgcv ", packageVersion("mgcv"), ": gam"),
  parameters = list(Intercept = unname(summary(fit)$p.table[1, 1:2])),
  predictions = list(rows = rows, mean = as.vector(found$fit), error = as.vector(found$se.fit))
), auto_unbox = TRUE, digits = 6), "\n")
