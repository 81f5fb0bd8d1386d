houses <- transform(MASS::whiteside, Insul = relevel(Insul, "After"))
fit <- lm(Gas ~ Insul + poly(Temp, 2) %in% Insul, houses)
rows <- data.frame(Temp = c(-2, 5, 12), Insul = rep(c("Before", "After"), each = 3))
new <- predict(fit, rows, se.fit = TRUE)
found <- unname(coef(summary(fit))[, 1:2])
labels <- c("Intercept", "Insul[Before]", sprintf(
  "poly(Temp, 2)[%d]:Insul[%s]", c(1, 1, 2, 2), c("After", "Before")
))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": lm"),
  parameters = setNames(asplit(found, 1), labels),
  predictions = list(rows = rows, mean = unname(new$fit), error = unname(new$se.fit))
), auto_unbox = TRUE, digits = 6), "\n")
