// aux: one cut point, then the log gaps. constants: 1 for the probit link or 0 for the logit, then 1 at that cut point.
vector cumulative_cuts(data vector constants, vector aux) {
  vector[rows(aux)] steps = cumulative_sum(append_row(0, exp(aux[2:])));
  return steps + (aux[1] - dot_product(constants[2:], steps));
}

vector cumulative_log_lik(data vector y, data array[] int level, data vector exposure,
                          data vector constants, data array[] int marked, vector eta, vector aux) {
  int K = rows(aux) + 1;
  vector[K - 1] cuts = cumulative_cuts(constants, aux);
  if (constants[1] == 1) {
    vector[K] above = append_row(cuts, 30);
    vector[K] below = append_row(-30, cuts);
    return log(Phi(above[level] - eta) - Phi(below[level] - eta));
  }
  // The difference of two logistic functions as a product, which neither cancels nor needs a second exp.
  vector[K] top = append_row(exp(-cuts), 0);
  vector[K] bottom = append_row(0, exp(cuts));
  vector[K] gap = 1 - top .* bottom;
  vector[rows(y)] odds = exp(eta);
  return log(gap[level] ./ ((1 + odds .* top[level]) .* (1 + bottom[level] ./ odds)));
}

real cumulative_log_prior(data vector constants, vector aux) {
  return -0.5 * dot_self(cumulative_cuts(constants, aux) / 5) + sum(aux[2:]);
}
