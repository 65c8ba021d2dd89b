"""From a case to a trial."""
