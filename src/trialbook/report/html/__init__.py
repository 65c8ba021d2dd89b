"""Pages: what the web app and the file that `report --html` writes have in common."""
