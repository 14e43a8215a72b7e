"""What several views can do with an episode, a step, a suite or a file."""
