"""Finds a Piper voice, and cuts it in two so that its sound can be made a little at a time."""

import re
import shutil
from pathlib import Path

from antiphon.models import hub
from antiphon.models.lane import delaying_exit

_REPOSITORY = "rhasspy/piper-voices"
_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]{2,3})_[A-Z]{2})-(?P<speaker>.+)-(?P<size>x_low|low|medium|high)")


def voice_folder(name: str) -> Path:
    """Holds voice.json, planner.onnx (phonemes to frames and durations) and vocoder.onnx (frames to sound)."""
    path = hub.local_path(name)
    if path:
        return hub.cached(hub.entry_name("piper", path), lambda _, target: _split(path, target))
    repository, file = place_on_hub(name)

    def build(downloads: Path, target: Path) -> None:
        _split(hub.download(repository, [f"{file}.json", file], downloads)[1], target)

    return hub.cached(hub.entry_name("piper", name), build)


def place_on_hub(name: str) -> tuple[str, str]:
    """The repository, and the .onnx file in it."""
    if known := _NAME.fullmatch(name):
        return _REPOSITORY, "{language}/{locale}/{speaker}/{size}/".format(**known.groupdict()) + f"{name}.onnx"
    if name.count("/") >= 2 and name.endswith(".onnx"):
        owner, project, file = name.split("/", 2)
        return f"{owner}/{project}", file
    raise hub.model_error(f"{name!r} is no Piper voice. Give a name such as en_GB-cori-high, or an .onnx file.")


@delaying_exit()
def _split(source: Path, target: Path) -> None:
    import onnx
    import onnxruntime
    from onnx.utils import Extractor

    settings = source.with_name(f"{source.name}.json")
    if not settings.is_file():
        raise hub.model_error(f"The voice's settings are missing. Put {settings.name} beside {source}.")
    shutil.copyfile(settings, target / "voice.json")

    model = onnx.load(source)
    graph = model.graph
    [durations] = [node.output[0] for node in graph.node if node.op_type == "Ceil"]
    [frames] = [node.input[0] for node in graph.node if "dec.conv_pre.weight" in node.input]
    # A voice of many speakers also tells its vocoder which one speaks.
    speaker = [node.input[0] for node in graph.node if "dec.cond.weight" in node.input]
    del graph.value_info[:]
    for name in (durations, frames, *speaker):
        graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3))
    halves = {
        "planner": ([tensor.name for tensor in graph.input], [durations, frames, *speaker]),
        "vocoder": ([frames, *speaker], [graph.output[0].name]),
    }
    for half, (inputs, outputs) in halves.items():
        # Folding constants takes most of the time to load, and its result suits any machine, so it is kept.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(target / f"{half}.onnx")
        options.log_severity_level = 3
        part = Extractor(model).extract_model(inputs, outputs)
        onnxruntime.InferenceSession(part.SerializeToString(), options, providers=["CPUExecutionProvider"])
