# Writes the data and the references of tests/test_moderation.py. Run in this folder. Made with R 4.5.3 and lavaan 0.7.2.
library(lavaan)
set.seed(1)
n <- 600
data <- data.frame(a = rbinom(n, 1, 0.5), z = rnorm(n), w = rnorm(n, 1), g = rbinom(n, 1, 0.4))
data$m <- with(data, (0.4 + 0.3 * w + 0.4 * g) * a + 0.2 * w + 0.4 * z + rnorm(n))
data$y <- with(data, (0.3 + 0.1 * w) * a + (0.4 + 0.15 * w + 0.2 * g) * m + 0.3 * z + rnorm(n))
data <- round(data, 3)
write.csv(data, "moderation.csv", row.names = FALSE)

# `second` is the coefficient of the mediator's product with the moderator: free, or 0 where only the first path changes.
conditional <- function(case, moderator, values, second, middle) {
  data$v <- data[[moderator]]
  data$av <- data$a * data$v
  data$mv <- data$m * data$v
  b3 <- if (second) "b3" else "0"
  model <- c(
    "m ~ a1 * a + v + a3 * av + z",
    paste("y ~ c1 * a + v + c3 * av + b1 * m + z", if (second) "+ b3 * mv"),
    sprintf("nie%d := (a1 + a3 * %g) * (b1 + %s * %g)", 1:2, values, b3, values),
    sprintf("nde%d := c1 + c3 * %g", 1:2, values),
    "gap := nie2 - nie1",
    sprintf("index := a3 * b1 + a1 * %s + 2 * a3 * %s * %g", b3, b3, middle)
  )
  # The product holds m, so it must be free to covary with m's error. Its own regression does that.
  if (second) model <- c(model, "mv ~ m + a + v + av + z")
  found <- subset(parameterEstimates(sem(paste(model, collapse = "\n"), data)), op == ":=")
  data.frame(case, name = found$label, estimate = found$est, lower = found$ci.lower, upper = found$ci.upper)
}
middle <- mean(quantile(data$w, c(0.25, 0.75)))
answers <- rbind(
  conditional("first path", "w", c(0, 2), FALSE, middle),
  conditional("both paths", "w", c(0, 2), TRUE, middle),
  conditional("two groups", "g", c(0, 1), TRUE, 0.5)
)
answers[3:5] <- round(answers[3:5], 5)
write.csv(answers, "moderation_lavaan.csv", row.names = FALSE)
