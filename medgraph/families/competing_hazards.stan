// level is a row's state: its status and its last period. It is free of every cause until exposure into that period,
// and a marked row then has its event within y. aux: the log hazards. eta stacks one equation after another.
// constants has a column for each hazard. By state, it holds the time spent under that hazard before the last period,
// whether it acts in the last period, and whether it gave the event. Then it flags the hazard's equation.
vector competing_hazards_log_lik(data vector y, data array[] int level, data vector exposure,
                                 data vector constants, data array[] int marked, vector eta, vector aux) {
  int N = rows(y);
  int A = rows(aux);
  int E = rows(eta) %/% N;
  // Sizes are worked out for every family once this is inlined, so they must be valid with no aux too.
  int n_constants = rows(constants);  // in C++, max() refuses the long that rows() gives
  int S = max(0, (n_constants %/% max(A, 1) - E) %/% 3);
  matrix[3 * S + E, A] layout = to_matrix(constants, 3 * S + E, A);
  vector[N] log_lik = (block(layout, 2 * S + 1, 1, S, A) * aux)[level];
  vector[N] rate = rep_vector(0, N);
  for (e in 1:E) {
    vector[A] is_own = layout[3 * S + e]';
    vector[A] hazard = exp(aux) .* is_own;
    vector[N] own_eta = segment(eta, (e - 1) * N + 1, N);
    vector[N] relative = exp(own_eta);
    log_lik += (block(layout, 2 * S + 1, 1, S, A) * is_own)[level] .* own_eta
               - relative .* (block(layout, 1, 1, S, A) * hazard)[level];
    rate += relative .* (block(layout, S + 1, 1, S, A) * hazard)[level];
  }
  log_lik -= rate .* exposure;
  if (size(marked) > 0) {
    vector[size(marked)] due = rate[marked] .* y[marked];
    log_lik[marked] = log_lik[marked] + log1m_exp(-due) - log(due);
  }
  return log_lik;
}

real competing_hazards_log_prior(data vector constants, vector aux) {
  return piecewise_exponential_log_prior(constants, aux);
}
