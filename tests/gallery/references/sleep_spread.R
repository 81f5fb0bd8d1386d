library(mgcv)
formulas <- list(Reaction ~ Days + s(Subject, bs = "re"), ~ Days + s(Subject, bs = "re"))
fit <- gam(formulas, gaulss(b = 0), lme4::sleepstudy, method = "REML")
labels <- c("Intercept", "Days", "sigma_Intercept", "sigma_Days")
fixed <- c("(Intercept)", "Days", "(Intercept).1", "Days.1")
estimates <- coef(fit)[fixed]
errors <- sqrt(diag(vcov(fit, unconditional = TRUE)))[fixed]
source <- sprintf("R %s, mgcv %s: gam with gaulss", getRversion(), packageVersion("mgcv"))
parameters <- setNames(Map(c, unname(estimates), unname(errors)), labels)
cat(jsonlite::toJSON(list(source = source, parameters = parameters), auto_unbox = TRUE, digits = 6, pretty = TRUE), "\n", sep = "")
