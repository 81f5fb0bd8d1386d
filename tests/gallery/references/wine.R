fit <- ordinal::clmm(rating ~ temp + contact + (1 | judge), data = ordinal::wine, nAGQ = 10)
labels <- c(sprintf("Intercept[%d]", 1:4), "temp[warm]", "contact")
estimates <- coef(fit)
errors <- sqrt(diag(vcov(fit)))[1:6]
source <- sprintf("R %s, ordinal %s: clmm", getRversion(), packageVersion("ordinal"))
parameters <- setNames(Map(c, unname(estimates), unname(errors)), labels)
cat(jsonlite::toJSON(list(source = source, parameters = parameters), auto_unbox = TRUE, digits = 6, pretty = TRUE), "\n", sep = "")
