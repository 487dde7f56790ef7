"""What the paper compares with: other networks, and the gait systems."""
