"""These objects hold what the screens show: the client's answers, the cursors, and what the user has seen."""
