"""From rules to a plan: what to join, in which order, and where each item lies."""
