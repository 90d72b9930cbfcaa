"""Terms, model specifications, Newton's method and stepwise selection."""
