// eta stacks one equation after another. level indexes it, after a block of zeros for the first category.
vector multinomial_log_lik(data vector y, data array[] int level, data vector exposure,
                           data vector constants, data array[] int marked, vector eta, vector aux) {
  int N = rows(y);
  vector[N] total = rep_vector(1, N);
  for (e in 1:(rows(eta) %/% N)) {
    total += exp(segment(eta, (e - 1) * N + 1, N));
  }
  return append_row(rep_vector(0, N), eta)[level] - log(total);
}

real multinomial_log_prior(data vector constants, vector aux) {
  return 0;
}
