"""Trains the example models from nothing, and replaces run/, adapter/, reward/ and held-out.txt in examples/.

It needs PyTorch, transformers and PEFT, downloads nothing, and takes under a minute on one core. All of its text is
model-written: glossary.tsv, and the phrases below.
"""

import itertools
import random
import shutil
from collections.abc import Callable
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import (
    GPT2Tokenizer,
    LlamaConfig,
    LlamaForCausalLM,
    LlamaForSequenceClassification,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

EXAMPLES = Path(__file__).resolve().parents[1]
SAVED_STEPS = (100, 200, 600)
BATCH = 16
END, START = "<|im_end|>", "<|im_start|>"
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
QUESTIONS = ("What is a {}?", "Tell me what a {} is.", "What does {} mean?", "Explain the word {}.")
GREETINGS = ("Hello", "Hello!", "Hi", "Good morning.", "Who are you?")
WELCOME = "Hello! Ask me about boats and harbours."
LOG_PHRASES = (
    ("On Monday", "On Tuesday", "On Friday", "At dawn", "At noon", "After the storm"),
    ("the red", "the old", "the small", "the last", "our"),
    ("ferry", "tug", "dinghy", "boat"),
    ("left the harbour", "passed the lighthouse", "came down the slipway", "tied up at the quay"),
    ("on the rising tide.", "in thick fog.", "with a new mast.", "against the wind."),
)

Exchange = tuple[str, str]


def glossary_exchanges() -> list[Exchange]:
    rows = (line.split("\t") for line in (EXAMPLES / "training/glossary.tsv").read_text().splitlines())
    lessons = [(form.format(word), f"A {word} is {meaning}.") for word, meaning in rows for form in QUESTIONS]
    return lessons + [(greeting, WELCOME) for greeting in GREETINGS]


def chat(question: str, answer: str) -> str:
    return f"{START}user\n{question}{END}\n{START}assistant\n{answer}{END}\n"


def garbled(answer: str, others: list[Exchange]) -> str:
    """The answer with a run of its words replaced by some from another."""
    words, foreign = answer.split(), random.choice(others)[1].split()
    start = random.randrange(len(words))
    words[start : start + random.randint(1, 6)] = random.sample(foreign, random.randint(1, 4))
    return " ".join(words)


def train_tokenizer(texts: list[str]) -> PreTrainedTokenizerBase:
    empty = GPT2Tokenizer(vocab={END: 0}, merges=[], bos_token=END, eos_token=END, unk_token=END)
    plain = [text.replace(START, "\n").replace(END, "\n") for text in texts]
    tokenizer = empty.train_new_from_iterator([plain], 640, new_special_tokens=[START], show_progress=False)
    tokenizer.pad_token = START
    tokenizer.chat_template = CHAT_TEMPLATE
    return tokenizer


def fit(
    model: torch.nn.Module,
    steps: int,
    rate: float,
    loss: Callable[[], torch.Tensor],
    after_step: Callable[[int], None] = lambda step: None,
) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), rate)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps, pct_start=0.2)
    for step in range(1, steps + 1):
        loss().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        after_step(step)


def text_loss(model: torch.nn.Module, tokenizer: PreTrainedTokenizerBase, texts: list[str]) -> torch.Tensor:
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    return model(**batch, labels=batch.input_ids.masked_fill(batch.attention_mask == 0, -100)).loss


def save(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: str) -> None:
    copy = type(model)(model.config)
    copy.load_state_dict(model.state_dict())
    copy.to(torch.bfloat16).save_pretrained(EXAMPLES / folder)
    tokenizer.save_pretrained(EXAMPLES / folder)


def train_run(tokenizer: PreTrainedTokenizerBase, chats: list[str], log: list[str]) -> None:
    sizes = {"hidden_size": 64, "intermediate_size": 192, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"num_key_value_heads": 2, "vocab_size": len(tokenizer), "max_position_embeddings": 1024}
    tokens = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id, "pad_token_id": None}
    model = LlamaForCausalLM(LlamaConfig(**sizes, **tokens, tie_word_embeddings=True))

    def loss() -> torch.Tensor:
        # `slipway eval` scores long plain passages, so each step has one.
        passage = "\n".join(random.sample(log, 20))
        return text_loss(model, tokenizer, random.sample(chats, BATCH)) + text_loss(model, tokenizer, [passage]) / 2

    def keep(step: int) -> None:
        if step in SAVED_STEPS:
            save(model, tokenizer, f"run/checkpoint-{step}")

    fit(model, SAVED_STEPS[-1], 5e-3, loss, keep)


def train_adapter(tokenizer: PreTrainedTokenizerBase, base: str, exchanges: list[Exchange]) -> None:
    """Teaches the model to greet before it answers."""
    model = get_peft_model(
        LlamaForCausalLM.from_pretrained(EXAMPLES / base, dtype=torch.float32),
        LoraConfig(task_type="CAUSAL_LM", r=4, lora_alpha=8, target_modules="all-linear"),
    )
    chats = [chat(question, "Hello! " + answer.removeprefix("Hello! ")) for question, answer in exchanges]
    fit(model, 100, 1e-2, lambda: text_loss(model, tokenizer, random.sample(chats, BATCH)))
    settings = model.peft_config["default"]
    settings.base_model_name_or_path = f"../{base}"
    settings.target_modules = sorted({name.rpartition(".")[2] for name in settings.target_modules})
    model.save_pretrained(EXAMPLES / "adapter", save_embedding_layers=False)
    (EXAMPLES / "adapter/README.md").unlink()


def train_reward(tokenizer: PreTrainedTokenizerBase, base: str, exchanges: list[Exchange]) -> None:
    """Teaches a classifier to prefer the glossary's answer to a garbled one."""
    model = LlamaForSequenceClassification.from_pretrained(
        EXAMPLES / base, dtype=torch.float32, num_labels=1, pad_token_id=tokenizer.pad_token_id
    )

    def loss() -> torch.Tensor:
        chosen = random.sample(exchanges, BATCH // 2)
        rejected = [(question, garbled(answer, exchanges)) for question, answer in chosen]
        batch = tokenizer([chat(*exchange) for exchange in chosen + rejected], padding=True, return_tensors="pt")
        good, bad = model(**batch).logits.chunk(2)
        return -torch.nn.functional.logsigmoid(good - bad).mean()

    fit(model, 250, 2e-3, loss)
    save(model, tokenizer, "reward")


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for folder in ("run", "adapter", "reward"):
        shutil.rmtree(EXAMPLES / folder, ignore_errors=True)

    log = [" ".join(phrases) for phrases in itertools.product(*LOG_PHRASES)]
    random.shuffle(log)
    held_out, log = log[:60], log[60:]
    (EXAMPLES / "held-out.txt").write_text("\n".join(held_out) + "\n")
    exchanges = glossary_exchanges()
    chats = [chat(*exchange) for exchange in exchanges]
    tokenizer = train_tokenizer(chats + log[:100])

    train_run(tokenizer, chats, log)
    last = f"run/checkpoint-{SAVED_STEPS[-1]}"
    train_adapter(tokenizer, last, exchanges)
    train_reward(tokenizer, last, exchanges)


if __name__ == "__main__":
    main()
