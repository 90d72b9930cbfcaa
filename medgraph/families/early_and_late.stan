// As interval_censored, but eta stacks the early periods' equation and the late ones'.
// constants: the periods' lengths, then 1 for each that is late. aux: their log hazards.
vector early_and_late_log_lik(data vector y, data array[] int level, data vector exposure,
                              data vector constants, data array[] int marked, vector eta, vector aux) {
  int N = rows(y);
  int K = rows(aux);
  vector[K] is_late = constants[(K + 1):];
  vector[K] hazard = exp(aux);
  vector[K] late = hazard .* constants[:K] .* is_late;
  vector[K] early = hazard .* constants[:K] - late;
  vector[N] early_risk = exp(eta[:N]);
  vector[N] late_risk = exp(eta[(N + 1):]);
  vector[N] rate = (early_risk .* (1 - is_late[level]) + late_risk .* is_late[level]) .* hazard[level];
  vector[N] log_lik = -early_risk .* (cumulative_sum(early) - early)[level]
                      - late_risk .* (cumulative_sum(late) - late)[level] - rate .* exposure;
  if (size(marked) > 0) {
    log_lik[marked] = log_lik[marked] + log1m_exp(-rate[marked] .* y[marked]);
  }
  return log_lik;
}

real early_and_late_log_prior(data vector constants, vector aux) {
  return piecewise_exponential_log_prior(constants, aux);
}
