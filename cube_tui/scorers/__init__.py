"""This package runs a user's own scoring function, and keeps its results.

Each reading worker sends its episodes to the one server (`server`, which `pool` starts). The server looks for a kept
score (`kept`), and otherwise has one of the scorer's processes (`process`, which runs `script`) compute it.
"""
