"""Where live bytes come from, and how they become packets."""
