// y is 1 for an event. level is the last period entered and exposure the time spent in it.
// constants: the periods' lengths. aux: their log hazards.
vector piecewise_exponential_log_lik(data vector y, data array[] int level, data vector exposure,
                                     data vector constants, data array[] int marked, vector eta, vector aux) {
  vector[rows(aux)] hazard = exp(aux);
  vector[rows(aux)] before = cumulative_sum(hazard .* constants) - hazard .* constants;
  return y .* (aux[level] + eta) - exp(eta) .* (before[level] + hazard[level] .* exposure);
}

real piecewise_exponential_log_prior(data vector constants, vector aux) {
  return -0.5 * dot_self(aux / 5);
}
