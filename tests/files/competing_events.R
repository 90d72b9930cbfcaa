# Writes competing_events.csv and its reference answers. Run it in this folder.
library(cmprsk)
set.seed(1)
n <- 600
arm <- rep(0:1, n / 2)
m <- round(0.8 * arm + rnorm(n), 2)
times <- cbind(runif(n, 0.5, 4), rexp(n, 0.35 * exp(0.3 * arm + 0.3 * m)), rexp(n, 0.5 * exp(-0.3 * m)))
data <- data.frame(arm, m, time = round(apply(times, 1, min), 4), status = apply(times, 1, which.min) - 1)
write.csv(data, "competing_events.csv", row.names = FALSE)

at <- timepoints(cuminc(data$time, data$status, data$arm), 1.5)
answers <- data.frame(
  arm = c(0, 1, 0, 1), cause = c(1, 1, 2, 2), risk = at$est[, 1], variance = at$var[, 1],
  made_by = paste("R", getRversion(), "cmprsk", packageVersion("cmprsk"))
)
write.csv(answers, "competing_events_cmprsk.csv", row.names = FALSE)
