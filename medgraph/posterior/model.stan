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
  // A factor with many levels is looked up by row. X holds each regression's other columns.
  array[R] int n_indicators;
  array[R] int first_indicator;
  vector[sum(n_indicators)] indicator_mean;
  array[R, N * (sum(n_indicators) > 0)] int factor_level;
  matrix[N, sum(n_columns) - sum(n_indicators)] X;
  array[sum(n_columns) - sum(n_indicators)] int place_of_column;  // among its regression's columns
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

  // Normal priors, on all but the aux: first those on one parameter each, then those on weighted sums of them.
  int n_single;
  array[n_single] int single_place;
  vector[n_single] single_factor;
  vector[n_single] single_location;
  int n_joint;
  matrix[n_joint, P] joint_map;
  vector[n_joint] joint_location;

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
  vector[hidden * N] log_odds_of_u;  // given each row's treatment and responses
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
    target += sum(weight) * dot_product(dose_share, log1m_inv_logit(log_odds));
    log_odds_of_u = log_odds[dose_of_row];
  }
  for (r in 1:R) {
    int K = n_columns[r];
    int E = n_equations[r];
    int A = n_aux[r];
    int L = n_indicators[r];
    int first_mean = 1 + sum(n_indicators[:(r - 1)]);
    int first_column = 1 + sum(n_columns[:(r - 1)]) - sum(n_indicators[:(r - 1)]);
    matrix[E, K] coefficients = to_matrix(segment(theta, first_parameter[r], K * E), E, K);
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
        for (e in 1:E) {
          vector[K] beta = coefficients[e]';
          vector[n] own = block(X, top, first_column, n, K - L)
                          * beta[place_of_column[first_column:(first_column + K - L - 1)]];
          if (L > 0) {
            vector[L] contrasts = segment(beta, first_indicator[r], L);
            real center = dot_product(segment(indicator_mean, first_mean, L), contrasts);
            own += (append_row(0, contrasts) - center)[factor_level[r, top:end]];
          }
          if (E == 1) {
            eta = own;
          } else {
            eta[((e - 1) * n + 1):(e * n)] = own;
          }
        }
        // One call serves every case, since each is a copy of all the families' code.
        vector[n] without_u;
        for (u in 0:hidden) {
          vector[n * E] shifted = eta;
          if (hidden) {
            // U is centred, so the other parameters keep their meaning whatever its strength.
            real shift = bias[r + 2] * (u - prevalence);
            if (n_shifted[r] == E) {
              shifted = eta + shift;
            } else {
              shifted = eta + shift * append_row(rep_vector(1, n * n_shifted[r]), rep_vector(0, n * (E - n_shifted[r])));
            }
          }
          vector[n] log_lik = family_log_lik(
            family[r], y[r, top:end], level[r, top:end], exposure[r, top:end], segment(constants, first_constant, C),
            marked[first_marked:last_marked], shifted, aux);
          if (!hidden) {
            target += dot_product(weight[top:end], log_lik);
          } else if (u == 0) {
            target += dot_product(weight[top:end] .* seen[r, top:end], log_lik);
            without_u = log_lik;
          } else {
            log_odds_of_u[top:end] += seen[r, top:end] .* (log_lik - without_u);
          }
        }
      }
    }
  }
  if (hidden) {
    target += dot_product(weight, log1p_exp(log_odds_of_u));
  }
  target += -0.5 * dot_self(single_factor .* theta[single_place] - single_location);
  if (n_joint > 0) {
    target += -0.5 * dot_self(joint_map * theta - joint_location);
  }
}
