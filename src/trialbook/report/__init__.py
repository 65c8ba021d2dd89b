"""Views of figures, for people and for programs."""
