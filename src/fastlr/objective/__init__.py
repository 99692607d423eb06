"""What a fit minimises, and the gap that certifies it."""
