"""The projects that `demo` and `init` write."""
