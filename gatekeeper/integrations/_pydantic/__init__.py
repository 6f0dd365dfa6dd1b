"""The parts of `gatekeeper.integrations.pydantic_ai`."""
