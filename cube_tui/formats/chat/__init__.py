"""This package turns chat messages into steps, for every reader whose format holds them."""
