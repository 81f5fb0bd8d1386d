library(lme4)
fit <- lmer(strength ~ 1 + (1 | batch/cask), Pastes)
sds <- as.data.frame(VarCorr(fit))$sdcor
# The sds' errors come from the curvature of the restricted likelihood, by the design's three strata.
strata <- anova(lm(strength ~ batch / cask, Pastes))
loss <- function(s) {
  expected <- rev(cumsum(c(1, 2, 6) * s[c(3, 1, 2)]^2))
  sum(strata$Df * log(expected) + strata$`Sum Sq` / expected) / 2
}
errors <- sqrt(diag(solve(optimHess(sds, loss))))
parameters <- c(list(c(fixef(fit)[[1]], sqrt(vcov(fit)[1]))), Map(c, sds, errors))
names(parameters) <- c("Intercept", "sd_batch__cask_Intercept", "sd_batch_Intercept", "sigma")
source <- paste0("R ", getRversion(), ", lme4 ", packageVersion("lme4"), ": lmer")
cat(jsonlite::toJSON(list(source = source, parameters = parameters), auto_unbox = TRUE, digits = 6), "\n")
