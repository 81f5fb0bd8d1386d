fit <- arima(LakeHuron, order = c(2, 0, 0), xreg = time(LakeHuron) - 1920)
found <- unname(cbind(coef(fit), sqrt(diag(vcov(fit)))))
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": arima"),
  parameters = setNames(asplit(found, 1), c("ar[1]", "ar[2]", "Intercept", "year"))
), auto_unbox = TRUE, digits = 6), "\n")
