"""An action group is a small object that holds related actions, which several screens may offer.

A screen makes its groups anew whenever it needs them, from what is at its cursor, so a group keeps no state.
"""
