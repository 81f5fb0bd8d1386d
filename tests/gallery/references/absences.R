fit <- pscl::hurdle(Days ~ Eth + Sex + Lrn | 1, MASS::quine, dist = "negbin")
count <- unname(summary(fit)$coefficients$count[, 1:2])
zero <- unname(summary(fit)$coefficients$zero[1, 1:2])
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", pscl ", packageVersion("pscl"), ": hurdle"),
  parameters = list(
    Intercept = count[1, ], `Eth[N]` = count[2, ], `Sex[M]` = count[3, ], `Lrn[SL]` = count[4, ],
    shape = fit$theta * c(1, count[5, 2]), hu = c(plogis(-zero[1]), dlogis(zero[1]) * zero[2])
  )
), auto_unbox = TRUE, digits = 6), "\n")
