days <- transform(airquality, hot = factor(Temp > 79))
fit <- mgcv::gam(log(Ozone) ~ hot + s(Wind, by = hot, k = 6), data = days, method = "REML")
rows <- data.frame(Wind = c(8, 11, 14, 18, 4, 7, 10, 14), Temp = rep(c(70, 85), each = 4))
found <- predict(fit, transform(rows, hot = factor(Temp > 79)), se.fit = TRUE, unconditional = TRUE)
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", mgcv ", packageVersion("mgcv"), ": gam"),
  predictions = list(rows = rows, mean = as.vector(found$fit), error = as.vector(found$se.fit))
), auto_unbox = TRUE, digits = 6), "\n")
