"""The widgets are the parts of the screens, named for what people see."""
