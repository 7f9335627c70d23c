"""Reversible-jump MCMC over mixtures."""
