"""Speed and memory, beside peers and floors: python -m benchmarks"""

import scenequery as scenequery  # It turns off telemetry, so it comes before ONNX Runtime.
