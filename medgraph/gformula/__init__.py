"""The Bayesian g-formula: Stan programs, runners, standardisation, effects, sensitivity."""
