"""What a run was made with: the commit and the watched things."""
