"""The harness's side of a Python target. It runs under the user's interpreter, of any version.

`samebits export` joins some of these files into one script, so they need nothing of samebits.
"""
