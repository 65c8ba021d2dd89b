"""From a trial to verdicts."""
