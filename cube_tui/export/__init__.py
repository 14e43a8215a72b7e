"""This package writes files for other programs and people: JSON, CSV, JUnit XML, reports and bug reports."""
