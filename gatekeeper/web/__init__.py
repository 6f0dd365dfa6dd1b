"""What the API, the console, the MCP proxy and the postmortem's page share of the web."""
