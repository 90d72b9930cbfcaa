// A row is free of the event until exposure into its period, which is level. A marked one then has it within y.
// constants: the periods' lengths. aux: their log hazards.
vector interval_censored_log_lik(data vector y, data array[] int level, data vector exposure,
                                 data vector constants, data array[] int marked, vector eta, vector aux) {
  vector[rows(aux)] hazard = exp(aux);
  vector[rows(aux)] before = cumulative_sum(hazard .* constants) - hazard .* constants;
  vector[rows(y)] relative = exp(eta);
  vector[rows(y)] log_lik = -relative .* (before[level] + hazard[level] .* exposure);
  if (size(marked) > 0) {
    log_lik[marked] = log_lik[marked] + log1m_exp(-relative[marked] .* hazard[level[marked]] .* y[marked]);
  }
  return log_lik;
}

real interval_censored_log_prior(data vector constants, vector aux) {
  return piecewise_exponential_log_prior(constants, aux);
}
