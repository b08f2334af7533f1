# First, so that no test imports ONNX Runtime by another route while its usage reports are still on.
import antiphon.models  # noqa: F401
