"""What is written for other programs and people: JSON, CSV, JUnit XML and bug reports."""
