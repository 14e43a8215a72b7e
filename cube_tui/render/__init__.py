"""What things look like, as styled lines. The dashboard and the command line both draw from here."""
