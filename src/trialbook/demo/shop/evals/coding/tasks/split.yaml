id: split
repo_ref: HEAD
prompt: split() loses cents; its parts should add up to the whole.
check:
  - python3 -m doctest prices.txt
limits:
  max_changed_files: 1
