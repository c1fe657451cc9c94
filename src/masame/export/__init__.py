"""A model as text, SQL, ONNX, Python, Graphviz or scikit-learn."""
