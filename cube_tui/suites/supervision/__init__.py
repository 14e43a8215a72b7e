"""This package runs a suite under a supervisor, which writes its journal."""
