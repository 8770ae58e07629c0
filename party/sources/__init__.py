"""The files and databases from which a site reads its table."""
