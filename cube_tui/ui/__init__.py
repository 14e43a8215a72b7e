"""The dashboard is a Textual app.

`app` switches between the `screens`. Each screen inherits from `view.View`, lays out some `widgets`, and lists the
groups of `actions` that it offers. `keys` gives each action its key, and `state` holds the service's latest answers.
"""
