fit <- lm(Fertility ~ . - Catholic + poly(Catholic, 2), swiss)
found <- unname(coef(summary(fit))[, 1:2])
labels <- c("Intercept", names(swiss)[c(2:4, 6)], paste0("poly(Catholic, 2)[", 1:2, "]"))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": lm"),
  parameters = setNames(asplit(found, 1), labels)
), auto_unbox = TRUE, digits = 6), "\n")
