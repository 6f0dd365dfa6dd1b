"""Reading `gatekeeper.yaml` and the policies, with a file and a line for every mistake."""
