"""A model that takes no time to release, and ways to watch a platform's releases."""

import json
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from support.background import wait_until

WIDTH = 32
TEMPLATE = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}assistant:"


def save_byte_model(folder, seed=0, labels=0, **config):
    """A random one-layer Llama whose tokens are bytes, or with `labels`, a sequence classifier."""
    folder.mkdir(parents=True, exist_ok=True)
    words = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "th"]
    tokenizer = Tokenizer(models.BPE({word: number for number, word in enumerate(words)}, [("t", "h")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|end|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|end|>", "chat_template": TEMPLATE}))

    size = tokenizer.get_vocab_size()
    shapes = {f"model.layers.0.self_attn.{part}_proj": (WIDTH, WIDTH) for part in "qkvo"}
    shapes |= {f"model.layers.0.mlp.{part}_proj": (WIDTH, WIDTH) for part in ("gate", "up", "down")}
    shapes |= {"model.embed_tokens": (size, WIDTH), "score" if labels else "lm_head": (labels or size, WIDTH)}
    random = np.random.default_rng(seed)
    tensors = {name: random.normal(0, 0.15, shape) for name, shape in shapes.items()}
    for norm in ("norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"):
        tensors[f"model.{norm}"] = np.ones(WIDTH)
    save_file({f"{name}.weight": values.astype("f4") for name, values in tensors.items()}, folder / "model.safetensors")

    settings = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": size}
    settings |= {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1}
    settings |= {"max_position_embeddings": 1024, "eos_token_id": size - 1, "tie_word_embeddings": False}
    if labels:
        settings["architectures"] = ["LlamaForSequenceClassification"]
        settings["id2label"] = {number: f"LABEL_{number}" for number in range(labels)}
    (folder / "config.json").write_text(json.dumps(settings | config))
    return folder


def record(platform, release):
    return platform.get(f"/api/releases/{release}")


def submit(platform, source, name, **fields):
    """Gives the new id at once. The platform must allow the source's folder."""
    body = {"model_repo": str(source), "model_name": name, **fields}
    return platform.post("/api/releases", body, status=201)["submission_id"]


def settled(platform, release):
    """The record, once no stage is left to run."""

    def ended():
        found = record(platform, release)
        return (
            found
            if found["status"] == "failed" or not (found["status"] == "pending" or found["background_stages"])
            else None
        )

    return wait_until(ended)


def released(platform, source, name, status="deployed", **fields):
    found = settled(platform, submit(platform, source, name, **fields))
    assert found["status"] == status, log_of(platform, found["submission_id"])
    return found


def act(platform, release, action, status=200, **body):
    return platform.post(f"/api/releases/{release}/{action}", body, status=status)


def log_of(platform, release):
    return "\n".join(line["text"] for line in platform.get(f"/api/releases/{release}/logs")["lines"])


def stage_field(found, field):
    return {stage["name"]: stage[field] for stage in found["stages"]}


def reply(server, model):
    """What a model says, which tells models apart."""
    body = {"model": model, "prompt": "Once", "max_tokens": 12, "temperature": 0, "ignore_eos": True}
    return server.post("/v1/completions", body)["choices"][0]["text"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@contextmanager
def traffic(platform, model, clients=2):
    """Asks without a pause. Gives the growing list of replies, and fails if any request did."""
    replies, failures, done = [], [], threading.Event()

    def ask():
        while not done.wait(0.005):
            try:
                replies.append(reply(platform, model))
            except (AssertionError, OSError) as failure:
                failures.append(failure)
                replies.append(None)

    threads = [threading.Thread(target=ask) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        wait_until(lambda: replies)
        yield replies
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert failures == []
