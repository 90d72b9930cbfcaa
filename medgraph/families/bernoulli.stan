// y is -1 or 1. constants: 1 for the probit link, 0 for the logit.
vector bernoulli_log_lik(data vector y, data array[] int level, data vector exposure,
                         data vector constants, data array[] int marked, vector eta, vector aux) {
  if (constants[1] == 1) {
    return log(Phi(y .* eta));
  }
  return -log(1 + exp((-y) .* eta));
}

real bernoulli_log_prior(data vector constants, vector aux) {
  return 0;
}
