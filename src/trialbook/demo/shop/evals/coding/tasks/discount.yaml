id: discount
repo_ref: HEAD
prompt: with_discount() returns the discount; it should return the price that is left.
check:
  - python3 -m doctest prices.txt
limits:
  max_changed_files: 1
