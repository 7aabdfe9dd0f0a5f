"""Where programs run: this machine, or another over ssh or adb. Nothing else starts a tool.

`target` says what every target can do, and `local` and `remote` do it. A remote target is driven by
shell `scripts` over a `connection`. A `device` adds the deploying of tools and recordings.
"""
