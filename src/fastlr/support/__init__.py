"""What any layer may use: threads, whole-or-nothing writes, and errors."""
