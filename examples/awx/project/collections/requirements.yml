---
collections:
  # The address of your clone of noderoll, and a tag or a commit in it.
  - name: https://git.example.com/platform/noderoll.git
    type: git
    version: main
