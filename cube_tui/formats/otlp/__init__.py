"""OpenTelemetry traces, with the attributes of the GenAI conventions or of OpenInference."""
