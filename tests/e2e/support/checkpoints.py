"""Changed copies of a model folder."""

import json
import shutil

from safetensors.torch import load_file, save_file


def edited_copy(source, folder, edit_tensors=None, **config):
    """`edit_tensors` changes a dict of tensors in place, and `config` overrides keys of config.json."""
    shutil.copytree(source, folder)
    if edit_tensors:
        tensors = load_file(source / "model.safetensors")
        edit_tensors(tensors)
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(json.loads((source / "config.json").read_text()) | config))
    return folder


def config_of(folder):
    return json.loads((folder / "config.json").read_text())
