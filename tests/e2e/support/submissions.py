"""A small form of the reference submission, a model-written conversation for it, and transformers' rewards."""

import shutil

import torch
import transformers

from support.models import GPT2, TOKENIZER_FILES, real_model

SETTINGS = {
    "reward_max_token_input": 256,
    "generation_params": {
        "top_k": 40,
        "stopping_words": ["\n", "You:", "ing"],
        "max_input_tokens": 96,
        "max_output_tokens": 12,
        "best_of": 8,
    },
    "formatter": {"response_template": "### Response:\n{bot_name}:"},
    "reward_formatter": {"memory_template": "", "prompt_template": "", "user_template": "You: {message}\n"},
}
SCENE = {
    "bot_name": "Mira",
    "user_name": "Sam",
    "memory": "Keeps the lighthouse.",
    "prompt": "On the pier.",
    "messages": [{"role": "assistant", "content": "Ahoy."}, {"role": "user", "content": "Is the tide in?"}],
}
SCENE_PROMPT = (
    "Mira's Persona: Keeps the lighthouse.\n####\nOn the pier.\n<START>\n"
    "Mira: Ahoy.\nSam: Is the tide in?\n### Response:\nMira:"
)


def save_reward_model(folder):
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_embd=32, n_layer=2, n_head=2, num_labels=1, initializer_range=0.15)
    transformers.GPT2ForSequenceClassification(config).save_pretrained(folder)
    for name in TOKENIZER_FILES:
        if (real_model(GPT2) / name).exists():
            shutil.copyfile(real_model(GPT2) / name, folder / name)
    return folder


def expected_rewards(folder, candidates):
    """Of replies to SCENE."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    encode = transformers.AutoTokenizer.from_pretrained(folder)
    texts = [f"Mira: Ahoy.\nYou: Is the tide in?\nMira: {candidate}\n" for candidate in candidates]
    with torch.no_grad():
        return [model(**encode(text, return_tensors="pt")).logits.item() for text in texts]
