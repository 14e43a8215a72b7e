"""One reader a format: recognise it, summarise it cheaply, load its steps on demand."""
