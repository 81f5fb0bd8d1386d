# Says what R and brms make of each case's term. Usage: Rscript bases.R cases.json answers.jsonl
suppressMessages({library(splines); library(brms)})
paths <- commandArgs(trailingOnly = TRUE)

probed <- function(x) sin(outer(1:2, seq_len(nrow(x))^2)) %*% x
frame <- function(columns) as.data.frame(lapply(columns, unlist), stringsAsFactors = TRUE)

figures <- function(case) {
  fitted <- frame(case$table)
  new <- frame(case$new)
  formula <- as.formula(paste("y ~ 0 +", case$term))
  if (grepl("^(poly|bs|ns)", case$term)) {
    learnt <- terms(suppressWarnings(model.frame(formula, fitted)))
    return(t(probed(suppressWarnings(model.matrix(learnt, rbind(fitted, new))))))
  }
  data <- make_standata(formula, fitted)
  if (grepl("^mo", case$term)) return(data$Xmo_1[1:20])
  if (grepl("^gp", case$term)) {
    prior <- grep("inv_gamma", get_prior(formula, fitted)$prior, value = TRUE)
    return(c(t(probed(data$Xgp_1[data$Jgp_1, ])), eval(str2lang(sub("inv_gamma", "c", prior)))))
  }
  # brms's columns are a linear map of mgcv's, which gives them on the new rows.
  smooth <- mgcv::smoothCon(eval(str2lang(case$term)), fitted, absorb.cons = TRUE)[[1]]
  later <- mgcv::PredictMat(smooth, rbind(fitted, new)) %*% qr.solve(smooth$X, data$Zs_1_1, 1e-14)
  c(tcrossprod(probed(later)), sqrt(sum(data$Xs[, 1]^2)))
}

answers <- lapply(jsonlite::read_json(paths[1]), function(case) {
  list(term = case$term, figures = as.vector(figures(case)))
})
writeLines(sapply(answers, jsonlite::toJSON, auto_unbox = TRUE, digits = I(9)), paths[2])
