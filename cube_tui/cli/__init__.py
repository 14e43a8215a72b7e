"""Arguments and headless output. Each command imports what it needs when it runs."""
