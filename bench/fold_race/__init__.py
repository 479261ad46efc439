"""Races `restride fold` against other ONNX simplifiers, as whole commands."""
