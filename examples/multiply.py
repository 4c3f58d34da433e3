"""Multiply two matrices with TensorFlow. `make tensorflow` runs this on an emulated Core 2."""

import numpy
import tensorflow

product = tensorflow.matmul([[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]).numpy().tolist()
print(f"TensorFlow {tensorflow.__version__} with numpy {numpy.__version__}: {product}")
assert product == [[19, 22], [43, 50]]
