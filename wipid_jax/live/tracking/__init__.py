"""From packets to a steady answer, and the changes that the page asks for."""
