# A nightly GitHub Actions campaign on a runner with a GPU. Copy it to .github/workflows/.
# It expects samebits as a submodule at samebits/, and a target built by your own script.
name: samebits nightly
on:
  schedule:
    - cron: "0 1 * * *"
  workflow_dispatch:

jobs:
  fuzz:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: samebits/ci/build default samebits
      - run: ./build-target.sh # Yours. It makes build/target.so.
      # Each night starts from the corpus of the night before.
      - uses: actions/cache/restore@v4
        with:
          path: campaign/corpus
          key: samebits-corpus-${{ github.run_id }}
          restore-keys: samebits-corpus-
      - run: >-
          samebits/build/default/samebits fuzz --target build/target.so --time 14400
          --known known/findings.json --junit campaign/junit.xml
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: campaign/corpus
          key: samebits-corpus-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: campaign
          path: |
            campaign
            !campaign/corpus
