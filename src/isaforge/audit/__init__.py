"""From the evidence in machine code to a verdict on an artifact."""
