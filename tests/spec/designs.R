# Says what model.matrix and lme4 make of each case. Usage: Rscript designs.R cases.json answers.json
suppressMessages(library(lme4))
paths <- commandArgs(trailingOnly = TRUE)

# The rank, and the squared length of three fixed vectors' projections on the columns.
span <- function(x) {
  x <- as.matrix(x)
  if (!ncol(x) || all(x == 0)) return(c(0, 0, 0, 0))
  decomposed <- qr(x)
  probes <- sin(outer(seq_len(nrow(x))^2, 1:3))
  c(decomposed$rank, colSums(qr.fitted(decomposed, probes)^2))
}

answer <- function(case) {
  table <- as.data.frame(lapply(case$table, unlist), stringsAsFactors = TRUE)
  formula <- as.formula(case$formula)
  fixed <- nobars(formula)
  frame <- model.frame(fixed, table, drop.unused.levels = TRUE)
  bars <- findbars(formula)
  blocks <- if (length(bars)) mkReTrms(bars, model.frame(subbars(formula), table))$Ztlist
  list(
    population = span(model.matrix(fixed, frame)),
    groups = unname(lapply(blocks, function(z) span(t(z)))),
    offset = sum(model.offset(frame))
  )
}

answers <- lapply(jsonlite::read_json(paths[1]), function(case) {
  found <- tryCatch(answer(case), error = function(e) list(error = conditionMessage(e)))
  c(list(formula = case$formula), found)
})
writeLines(sapply(answers, jsonlite::toJSON, auto_unbox = TRUE, digits = 7), paths[2])
