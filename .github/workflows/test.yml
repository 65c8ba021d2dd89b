name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Let bubblewrap make user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run
