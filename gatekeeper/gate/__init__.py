"""The commands: load, ask the rules, commit. Every way in goes through `Gate.call`."""
