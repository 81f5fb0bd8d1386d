table <- data.frame(time = as.vector(time(nottem)), value = as.vector(nottem))
fit <- nls(
  value ~ level + amplitude * cos(2 * pi * (time - warmest)) + a * sin(4 * pi * time) + b * cos(4 * pi * time),
  table, list(level = 50, amplitude = 10, warmest = 0.5, a = 1, b = 1)
)
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": nls"),
  parameters = apply(coef(summary(fit))[, 1:2], 1, unname, simplify = FALSE)
), auto_unbox = TRUE, digits = 6), "\n")
