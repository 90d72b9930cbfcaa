# Writes single_paths.csv, a simulated trial, and single_paths_lavaan.csv, its serial paths.
# R 4.5.3, lavaan 0.7.2
library(lavaan)
set.seed(1)
n <- 300
a <- rbinom(n, 1, 0.5)
z <- rnorm(n)
m1 <- 0.8 * a + 0.3 * z + rnorm(n)
m2 <- 0.6 * a + 0.5 * m1 + rnorm(n)
m3 <- 0.5 * a + 0.4 * m1 + 0.4 * m2 + rnorm(n)
y <- 0.3 * a + 0.3 * z + 0.4 * m1 + 0.3 * m2 + 0.5 * m3 + rnorm(n)
data <- round(data.frame(a, z, m1, m2, m3, y), 2)
write.csv(data, "single_paths.csv", row.names = FALSE)
fit <- sem("
  m1 ~ a1 * a + z
  m2 ~ a2 * a + d12 * m1 + z
  m3 ~ a3 * a + d13 * m1 + d23 * m2 + z
  y ~ a + b1 * m1 + b2 * m2 + b3 * m3 + z
  m1_ := a1 * b1
  m1_m2 := a1 * d12 * b2
  m1_m3 := a1 * d13 * b3
  m1_m2_m3 := a1 * d12 * d23 * b3
  m2_ := a2 * b2
  m2_m3 := a2 * d23 * b3
  m3_ := a3 * b3
", data)
paths <- subset(parameterEstimates(fit), op == ":=")
paths$path <- gsub("_", " > ", sub("_$", "", paths$label))
write.csv(paths[c("path", "est", "ci.lower", "ci.upper")], "single_paths_lavaan.csv", row.names = FALSE)
