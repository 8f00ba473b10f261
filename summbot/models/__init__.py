"""Load, convert and run models."""

import os

# ONNX Runtime reports usage to its vendor unless this is set before it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
