"""What a table model learns from the labels before its final fit: strengths, and pairs."""
