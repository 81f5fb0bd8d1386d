"""Stan, through cmdstanpy."""
