"""This package turns answers into styled lines and tables. The dashboard and the command line both draw from here."""
