"""The Faust app behind `gatekeeper worker`. It is imported as `gatekeeper.streams`."""
