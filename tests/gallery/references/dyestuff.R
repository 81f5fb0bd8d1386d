# The posterior under the default priors, by quadrature over the two sds with the rest integrated out.
y <- lme4::Dyestuff2$Yield
means <- tapply(y, lme4::Dyestuff2$Batch, mean)
unit <- sqrt(mean((y - mean(y))^2))
grid <- expand.grid(tau = (1:1500 - 0.5) / 50, sigma = (1:600 - 0.5) / 50)
own <- grid$tau^2 + grid$sigma^2 / 5
within <- sum((y - means[lme4::Dyestuff2$Batch])^2)
height <- -24 * log(grid$sigma) - within / (2 * grid$sigma^2) - 5 / 2 * log(own) -
  sum((means - mean(y))^2) / (2 * own) - log(own / 6 + (2.5 * unit)^2) / 2 - (grid$tau + grid$sigma) / unit
weights <- proportions(exp(height - max(height)))
moments <- function(x) c(sum(weights * x), sqrt(sum(weights * (x - sum(weights * x))^2)))
parameters <- list(
  Intercept = c(mean(y), sqrt(sum(weights / (6 / own + (2.5 * unit)^-2)))),
  sd_Batch_Intercept = moments(grid$tau), sigma = moments(grid$sigma)
)
result <- list(
  source = paste0("R ", getRversion(), ": quadrature"), parameters = parameters,
  within = 0.01, ratio = 1.02, why = "These are the same posterior's moments, so they are held more closely."
)
cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = 6), "\n")
