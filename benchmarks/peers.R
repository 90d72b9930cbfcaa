# Times one peer on one CSV file, and prints JSON. Usage: Rscript peers.R TASK FILE [ARGUMENTS]
arguments <- commandArgs(TRUE)
task <- arguments[1]
data <- read.csv(arguments[2], stringsAsFactors = TRUE)
seconds <- function(work) system.time(work)[["elapsed"]]
least <- function(work) min(replicate(3, {began <- Sys.time(); work(); as.numeric(Sys.time() - began, units = "secs")}))
set.seed(1)

regression <- function(kind, response, terms) {
  formula <- reformulate(terms, if (kind == "survival") quote(survival::Surv(t, y)) else response)
  # The bootstrap refits from the call, so the call must hold the formula itself.
  eval(switch(kind,
    continuous = bquote(lm(.(formula), data)),
    binary = bquote(glm(.(formula), binomial, data)),
    count = bquote(glm(.(formula), poisson, data)),
    ordinal = bquote(polr(.(formula), data, Hess = TRUE)),
    survival = bquote(survival::survreg(.(formula), data))
  ), globalenv())
}

if (task == "mediate") {  # columns a, m, y, any t, and the baseline; arguments: the two types and the draws
  suppressMessages({library(mediation); library(MASS)})
  kinds <- c(m = arguments[3], y = arguments[4])
  for (name in names(kinds)[kinds == "ordinal"]) data[[name]] <- factor(data[[name]])
  baseline <- setdiff(names(data), c("m", "y", "t"))
  first <- regression(kinds[["m"]], "m", baseline)
  second <- regression(kinds[["y"]], "y", c("m", baseline))
  result <- list(seconds = seconds(suppressMessages(mediate(
    first, second, treat = "a", mediator = "m", outcome = "t", sims = as.integer(arguments[5]),
    boot = "ordinal" %in% kinds  # its other method refuses an ordinal outcome, and fails on an ordinal mediator
  ))))
} else if (task == "cycle") {
  data[] <- lapply(data, factor)
  margins <- Map(c, seq_along(data), c(seq_along(data)[-1], 1))
  result <- list(seconds = least(function() loglin(table(data), margins, eps = 1e-6, iter = 200, print = FALSE)))
} else {
  suppressMessages(library(bnlearn))
  data[] <- lapply(data, if (identical(arguments[3], "bic-g")) as.numeric else factor)
  if (task == "hc") {
    search <- function() hc(data, score = arguments[3])
    result <- list(arcs = arcs(search()), seconds = least(search))
  } else {  # boot.strength on half the rows; argument: the replicates
    result <- list(seconds = seconds(boot.strength(
      data, R = as.integer(arguments[3]), m = nrow(data) %/% 2, algorithm = "hc", algorithm.args = list(score = "aic")
    )))
  }
}
cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = 6))
