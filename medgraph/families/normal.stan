// constants: the scale of the half-normal prior on the residual SD.
vector normal_log_lik(data vector y, data array[] int level, data vector exposure,
                      data vector constants, data array[] int marked, vector eta, vector aux) {
  return square(y - eta) * (-0.5 * exp(-2 * aux[1])) - aux[1];
}

real normal_log_prior(data vector constants, vector aux) {
  return -0.5 * square(exp(aux[1]) / constants[1]) + aux[1];
}
