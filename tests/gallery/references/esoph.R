# With a free coefficient for each level, the average step is the last one's over their number.
free <- function(x) factor(x, ordered = FALSE)
fit <- glm(cbind(ncases, ncontrols) ~ free(agegp) + free(alcgp) + free(tobgp), binomial, esoph)
found <- unname(coef(summary(fit))[c(6, 9, 12), 1:2]) / c(5, 3, 3)
cat(jsonlite::toJSON(list(
  source = paste0("R ", getRversion(), ": glm"),
  parameters = setNames(asplit(found, 1), c("moagegp", "moalcgp", "motobgp")),
  within = 0.75,
  why = "The prior of a simplex draws the steps towards one size, and glm leaves them free."
), auto_unbox = TRUE, digits = 6), "\n")
