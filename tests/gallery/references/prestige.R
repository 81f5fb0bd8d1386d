library(splines)
fit <- lm(prestige ~ ns(income, df = 3) + bs(education, df = 4), carData::Prestige)
rows <- data.frame(income = c(2000, 6000, 12000, 30000), education = c(7, 10, 13, 16.5))
new <- suppressWarnings(predict(fit, rows, se.fit = TRUE))
found <- unname(coef(summary(fit))[, 1:2])
labels <- c("Intercept", sprintf("ns(income, df=3)[%d]", 1:3), sprintf("bs(education, df=4)[%d]", 1:4))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": lm"),
  parameters = setNames(asplit(found, 1), labels),
  predictions = list(rows = rows, mean = unname(new$fit), error = unname(new$se.fit))
), auto_unbox = TRUE, digits = 6), "\n")
