"""An exported folder as Python's onnx and onnxruntime see it."""

import numpy as np
import onnx

from support.program import slipway


def export(source, folder, precision, *flags):
    slipway("convert", source, folder, "--to", f"onnx:{precision}", *flags)
    return folder


def read_graph(folder):
    return onnx.load(folder / "model.onnx", load_external_data=False).graph


def external_tensors(folder):
    """By name: the initializer, its offset and its length."""
    found = {}
    for tensor in read_graph(folder).initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            place = onnx.external_data_helper.ExternalDataInfo(tensor)
            assert place.location == "model.onnx.data"
            found[tensor.name] = (tensor, place.offset, place.length)
    return found


def stored_array(folder, name):
    tensor, offset, _ = external_tensors(folder)[name]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return np.memmap(folder / "model.onnx.data", dtype, "r", offset, tuple(tensor.dims))


class Decoder:
    """A batch of sequences on the CPU provider, with their caches."""

    def __init__(self, folder):
        # Loaded first, onnxruntime would bring in a C++ library too old for torch.
        import torch  # noqa: F401, I001
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])

    def prefill(self, prompts):
        """Starts anew, padding on the right. Returns each prompt's logits."""
        width = max(map(len, prompts))
        self.mask = np.array([[1] * len(prompt) + [0] * (width - len(prompt)) for prompt in prompts])
        self.caches = {}
        for port in self.session.get_inputs()[2:]:
            dtype = np.float16 if port.type == "tensor(float16)" else np.float32
            self.caches[port.name] = np.zeros((len(prompts), port.shape[1], 0, port.shape[3]), dtype)
        logits = self._run([prompt + [0] * (width - len(prompt)) for prompt in prompts])
        return [rows[: len(prompt)] for rows, prompt in zip(logits, prompts, strict=True)]

    def extend(self, tokens):
        """Appends equally many tokens to each sequence, and returns their logits."""
        self.mask = np.concatenate([self.mask, np.ones_like(tokens)], axis=1)
        return self._run(tokens)

    def _run(self, tokens):
        outputs = ["logits", *(name.replace("past_key_values", "present") for name in self.caches)]
        feed = {"input_ids": np.array(tokens), "attention_mask": self.mask, **self.caches}
        logits, *caches = self.session.run(outputs, feed)
        self.caches = dict(zip(self.caches, caches, strict=True))
        return logits.astype(np.float32)
