"""The parts of the screens, named for what people see."""
