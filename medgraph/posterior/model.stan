// One or more regressions on the same rows. With hidden = 1 they share a binary confounder U, which is summed out.
// A block is the rows of one regression that share their aux: all of them, or one arm's.
// family_log_lik and family_log_prior pass to the functions in families/*.stan.
data {
  int<lower=1> N;
  int<lower=1> P;
  vector[N] weight;

  int<lower=1> R;  // regressions
  array[R] int family;
  array[R] int n_columns;
  array[R] int n_equations;
  array[R] int n_aux;
  array[R] int first_parameter;
  array[R] int n_blocks;
  matrix[N, sum(n_columns)] X;
  array[R] vector[N] y;
  array[R, N] int level;
  array[R] vector[N] exposure;

  array[sum(n_blocks)] int first_row;
  array[sum(n_blocks)] int n_rows;
  array[sum(n_blocks)] int n_constants;
  array[sum(n_blocks)] int n_marked;
  vector[sum(n_constants)] constants;
  array[sum(n_marked)] int marked;
  int n_block_aux;
  matrix[n_block_aux, P] aux_map;  // aux_map * theta holds each block's aux in turn

  // prior_map * theta ~ normal(prior_location, 1) holds every prior but those on the aux.
  int n_priors;
  matrix[n_priors, P] prior_map;
  vector[n_priors] prior_location;

  int<lower=0, upper=1> hidden;
  array[hidden * R] vector[N] seen;  // 0 where a regression's response is missing
  array[hidden * R] int n_shifted;  // the equations, from the first, that U enters
  int n_doses;
  vector[n_doses] dose;  // the distinct values of the treatment, as U's model takes them
  vector[n_doses] dose_share;
  array[hidden * N] int dose_of_row;
  // The log odds of U in controls, its change with treatment, and U's coefficient in each regression.
  vector[hidden * (R + 2)] bias_center;
  vector[hidden * (R + 2)] bias_scale;
  int<lower=0, upper=1> uniform_bias;
}
parameters {
  vector[P] theta;  // each regression's parameters in turn
  vector[hidden * (R + 2)] bias_raw;
}
model {
  vector[hidden * (R + 2)] bias;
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
  for (r in 1:R) {
    int K = n_columns[r];
    int E = n_equations[r];
    int A = n_aux[r];
    int first_column = 1 + sum(n_columns[:(r - 1)]);
    int first_block = 1 + sum(n_blocks[:(r - 1)]);
    int first_aux = 1;
    for (earlier in 1:(r - 1)) {
      first_aux += n_aux[earlier] * n_blocks[earlier];
    }
    for (b in first_block:(first_block + n_blocks[r] - 1)) {
      int n = n_rows[b];
      int top = first_row[b];
      int end = top + n - 1;
      int C = n_constants[b];
      int first_constant = 1 + sum(n_constants[:(b - 1)]);
      int first_marked = 1 + sum(n_marked[:(b - 1)]);
      int last_marked = sum(n_marked[:b]);
      vector[A] aux;
      if (A > 0) {
        aux = block(aux_map, first_aux + (b - first_block) * A, 1, A, P) * theta;
      }
      if (b == first_block) {
        target += family_log_prior(family[r], segment(constants, first_constant, C), aux);
      }
      if (n > 0) {
        vector[n * E] eta;
        if (E == 1) {
          eta = block(X, top, first_column, n, K) * segment(theta, first_parameter[r], K);
        } else {
          eta = to_vector(block(X, top, first_column, n, K) * to_matrix(segment(theta, first_parameter[r], K * E), E, K)');
        }
        if (hidden) {
          // U is centred, so the other parameters keep their meaning whatever its strength.
          vector[n * E] eta_without;
          vector[n * E] eta_with;
          if (n_shifted[r] == E) {
            eta_without = eta - bias[r + 2] * prevalence;
            eta_with = eta + bias[r + 2] * (1 - prevalence);
          } else {
            vector[n * E] enters = append_row(rep_vector(1, n * n_shifted[r]), rep_vector(0, n * (E - n_shifted[r])));
            eta_without = eta - bias[r + 2] * prevalence * enters;
            eta_with = eta + bias[r + 2] * (1 - prevalence) * enters;
          }
          without_u[top:end] += seen[r, top:end] .* family_log_lik(
            family[r], y[r, top:end], level[r, top:end], exposure[r, top:end], segment(constants, first_constant, C),
            marked[first_marked:last_marked], eta_without, aux);
          with_u[top:end] += seen[r, top:end] .* family_log_lik(
            family[r], y[r, top:end], level[r, top:end], exposure[r, top:end], segment(constants, first_constant, C),
            marked[first_marked:last_marked], eta_with, aux);
        } else {
          target += dot_product(weight[top:end], family_log_lik(
            family[r], y[r, top:end], level[r, top:end], exposure[r, top:end], segment(constants, first_constant, C),
            marked[first_marked:last_marked], eta, aux));
        }
      }
    }
  }
  if (hidden) {
    target += dot_product(weight, without_u + log1p_exp(with_u - without_u));
  }
  target += -0.5 * dot_self(prior_map * theta - prior_location);
}
