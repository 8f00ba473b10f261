"""Turn a transformers checkpoint into int8 ONNX graphs. Only a child process runs this."""
