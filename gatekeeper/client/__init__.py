"""What an agent imports. Nothing here loads the server until an embedded client is made."""
