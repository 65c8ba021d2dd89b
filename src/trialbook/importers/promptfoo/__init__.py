"""From a promptfoo configuration to cases and agents. None of its code is run."""
