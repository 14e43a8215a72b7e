"""This package has the small conversions that several readers share."""
