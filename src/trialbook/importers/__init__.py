"""Other tools' files, turned into cases or trials."""
