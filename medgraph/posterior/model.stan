// One or more regressions on the same rows. With hidden = 1 they share a binary confounder U, which is summed out.
// family_log_lik and family_log_prior pass to the functions in families/*.stan.
data {
  int<lower=1> N;
  int<lower=1> B;  // regressions
  array[B] int family;
  array[B] int n_columns;
  array[B] int n_equations;
  array[B] int n_aux;
  array[B] int n_constants;
  matrix[N, sum(n_columns)] X;
  array[B] vector[N] y;
  array[B, N] int level;
  array[B] vector[N] exposure;
  vector[sum(n_constants)] constants;
  vector[N] weight;

  // prior_map * theta ~ normal(prior_location, 1) holds every coefficient's prior.
  int P;
  int n_priors;
  matrix[n_priors, P] prior_map;
  vector[n_priors] prior_location;

  int<lower=0, upper=1> hidden;
  array[hidden * B] vector[N] seen;  // 0 where a regression's response is missing
  int n_doses;
  vector[n_doses] dose;  // the distinct values of the treatment, as U's model takes them
  vector[n_doses] dose_share;
  array[hidden * N] int dose_of_row;
  // The log odds of U in controls, its change with treatment, and U's coefficient in each regression.
  vector[hidden * (B + 2)] bias_center;
  vector[hidden * (B + 2)] bias_scale;
  int<lower=0, upper=1> uniform_bias;
}
parameters {
  vector[P] theta;  // for each regression its coefficients, then its aux
  vector[hidden * (B + 2)] bias_raw;
}
model {
  vector[hidden * (B + 2)] bias;
  vector[hidden * N] without_u;
  vector[hidden * N] with_u;
  real prevalence = 0;
  if (hidden) {
    bias_raw ~ std_normal();
    if (uniform_bias) {
      bias = bias_center + bias_scale .* (2 * Phi(bias_raw) - 1);
    } else {
      bias = bias_center + bias_scale .* bias_raw;
    }
    vector[n_doses] log_odds = bias[1] + bias[2] * dose;
    prevalence = dot_product(dose_share, inv_logit(log_odds));
    without_u = log1m_inv_logit(log_odds)[dose_of_row];
    with_u = log_inv_logit(log_odds)[dose_of_row];
  }
  for (b in 1:B) {
    int K = n_columns[b];
    int E = n_equations[b];
    int first = 1 + sum(n_aux[:(b - 1)]);
    for (earlier in 1:(b - 1)) {
      first += n_columns[earlier] * n_equations[earlier];
    }
    int first_column = 1 + sum(n_columns[:(b - 1)]);
    int first_constant = 1 + sum(n_constants[:(b - 1)]);
    int C = n_constants[b];
    vector[n_aux[b]] aux = theta[(first + K * E):(first + K * E + n_aux[b] - 1)];
    vector[N * E] eta;
    if (E == 1) {
      eta = block(X, 1, first_column, N, K) * segment(theta, first, K);
    } else {
      eta = to_vector(block(X, 1, first_column, N, K) * to_matrix(segment(theta, first, K * E), E, K)');
    }
    target += family_log_prior(family[b], segment(constants, first_constant, C), aux);
    if (hidden) {
      // U is centred, so the other parameters keep their meaning whatever its strength.
      without_u += seen[b] .* family_log_lik(family[b], y[b], level[b], exposure[b],
                                             segment(constants, first_constant, C),
                                             eta - bias[b + 2] * prevalence, aux);
      with_u += seen[b] .* family_log_lik(family[b], y[b], level[b], exposure[b],
                                          segment(constants, first_constant, C),
                                          eta + bias[b + 2] * (1 - prevalence), aux);
    } else {
      target += dot_product(weight, family_log_lik(family[b], y[b], level[b], exposure[b],
                                                   segment(constants, first_constant, C), eta, aux));
    }
  }
  if (hidden) {
    target += dot_product(weight, without_u + log1p_exp(with_u - without_u));
  }
  target += -0.5 * dot_self(prior_map * theta - prior_location);
}
