// y is the normal score and level its segment. A marked row lies in a heap, which covers the scores from y to exposure.
// constants: the matrix that gives each segment's intercept from the slopes, then -1 or 1 for each marked row, by
// which tail is the precise one. aux: the log slopes.
vector transformation_log_lik(data vector y, data array[] int level, data vector exposure,
                              data vector constants, data array[] int marked, vector eta, vector aux) {
  int K = rows(aux);
  vector[K] slopes = exp(aux);
  vector[K] intercepts = to_matrix(constants[:(K * K)], K, K) * slopes;
  vector[rows(y)] below = intercepts[level] + slopes[level] .* y - eta;
  vector[rows(y)] log_lik = aux[level] - 0.5 * square(below);
  if (size(marked) > 0) {
    vector[size(marked)] above = below[marked] + slopes[level[marked]] .* (exposure[marked] - y[marked]);
    vector[size(marked)] side = constants[(K * K + 1):];
    log_lik[marked] = log(side .* (Phi(side .* above) - Phi(side .* below[marked])));
  }
  return log_lik;
}

real transformation_log_prior(data vector constants, vector aux) {
  return -0.5 * dot_self(aux / 2.5);
}
