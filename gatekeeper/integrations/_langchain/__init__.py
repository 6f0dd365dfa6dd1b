"""The parts of `gatekeeper.integrations.langchain`."""
