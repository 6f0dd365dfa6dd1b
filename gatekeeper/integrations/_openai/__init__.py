"""The parts of `gatekeeper.integrations.openai_agents`."""
