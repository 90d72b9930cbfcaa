// exposure is the log offset. constants: the distinct counts, which level indexes. aux: the log shape.
vector negative_binomial_log_lik(data vector y, data array[] int level, data vector exposure,
                                 data vector constants, data array[] int marked, vector eta, vector aux) {
  real shape = exp(aux[1]);
  vector[rows(constants)] ways = lgamma(constants + shape) - lgamma(shape);
  vector[rows(y)] log_odds = eta + exposure - aux[1];
  return ways[level] + y .* log_odds - (y + shape) .* log(1 + exp(log_odds));
}

real negative_binomial_log_prior(data vector constants, vector aux) {
  return -0.5 * square((aux[1] - 1) / 2.5);
}
