"""From an analysis's arguments to its design: who is analysed, and what is known of each sample."""
