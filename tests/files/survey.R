# Makes survey.csv and survey_answers.csv. Run in this folder, with R 4.5.3 and survey 4.5.
library(survey)
set.seed(16)
n <- 1200
stratum <- rep(1:15, each = 80)
psu <- rep(rep(1:4, each = 20), 15)  # numbered anew in each stratum
shared <- function(sd) rep(rnorm(60, 0, sd), each = 20)
oversampled <- rbinom(n, 1, 0.5)
w <- round(1000 * ifelse(oversampled == 1, 1, 4) * exp(rnorm(n, 0, 0.3)))
a <- rbinom(n, 1, 0.5)
z <- round(rnorm(n), 2)
m <- round((0.9 - 0.7 * oversampled + shared(0.3) + (stratum - 8) / 10) * a + 0.4 * z + shared(0.4) + rnorm(n), 2)
y <- round(0.3 * a + (0.6 - 0.4 * oversampled + shared(0.15)) * m + 0.3 * z + shared(0.4) + rnorm(n), 2)
data <- data.frame(stratum, psu, w, a, z, m, y, event = 1 * (y > 1))
write.csv(data, "survey.csv", row.names = FALSE, quote = FALSE)

designs <- list(
  whole = svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = data),
  weights = svydesign(~1, weights = ~w, data = data)
)
answers <- do.call(rbind, lapply(names(designs), function(name) {
  design <- designs[[name]]
  answer <- function(quantity, formula, term, family = gaussian()) {
    fit <- svyglm(formula, design, family = family)
    limits <- confint(fit)[term, ]
    data.frame(design = name, quantity, estimate = coef(fit)[[term]], lower = limits[[1]], upper = limits[[2]])
  }
  rbind(
    answer("a to m", m ~ a + z, "a"),
    answer("m to y", y ~ a + m + z, "m"),
    answer("a to y", y ~ a + m + z, "a"),
    answer("total", y ~ a + z, "a"),
    answer("plain", y ~ a, "a"),
    answer("m to event", event ~ a + m + z, "m", quasibinomial())
  )
}))
write.csv(cbind(answers[1:2], round(answers[3:5], 5)), "survey_answers.csv", row.names = FALSE, quote = FALSE)
