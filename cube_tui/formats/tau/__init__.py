"""This package reads the results of tau-bench and tau2-bench."""
