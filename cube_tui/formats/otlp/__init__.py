"""This package reads OpenTelemetry traces that have the attributes of the GenAI conventions or of OpenInference."""
