# A GitHub Actions gate that needs no GPU. Copy it to .github/workflows/.
# It expects samebits as a submodule at samebits/, and a target built by your own script.
name: samebits gate
on: [pull_request]

jobs:
  check:
    runs-on: ubuntu-latest
    container: ${{ vars.SAMEBITS_IMAGE }} # Yours: Debian 12 with GCC 16 and CMake 4.4.
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: samebits/ci/build default samebits
      - run: ./build-target.sh # Yours. It makes build/target.so.
      - run: >-
          samebits/build/default/samebits check --target build/target.so
          --known known/findings.json --junit findings/junit.xml
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: findings
          path: findings
