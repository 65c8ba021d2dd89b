"""The local web app. Its pages read through the same analysis as the commands."""
