"""What the gate answers, laid out for a person at a terminal."""
