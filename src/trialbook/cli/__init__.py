"""Parse, call the API, render. A command imports what it needs only when it runs."""
