"""This package reads earlier runs, and tells what has changed since."""
