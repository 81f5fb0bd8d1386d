fit <- pscl::zeroinfl(art ~ fem + mar + kid5 + phd + ment | ment, pscl::bioChemists)
count <- unname(summary(fit)$coefficients$count[, 1:2])
zero <- unname(summary(fit)$coefficients$zero[, 1:2])
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ", pscl ", packageVersion("pscl"), ": zeroinfl"),
  parameters = list(
    `fem[Women]` = count[2, ], kid5 = count[4, ], phd = count[5, ], ment = count[6, ],
    zi_Intercept = zero[1, ], zi_ment = zero[2, ]
  )
), auto_unbox = TRUE, digits = 6), "\n")
