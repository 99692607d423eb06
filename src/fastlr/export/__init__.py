"""Models of tables and matrices as SQL and as ONNX. Both read one `Formula`."""
