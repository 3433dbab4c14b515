"""Rewards against transformers, through `slipway score` and `slipway serve`. The conversations are model-written."""

import json
import shutil

import pytest

from support import awkward_text, families, models, vocabularies
from support.classifiers import Reference, answers, classifier_model, save_classifier
from support.program import slipway
from support.server import serving
from support.vocabularies import edit_json

CHAT = {
    "bot_name": "Mo",
    "user_name": "Al",
    "memory": "kind",
    "prompt": "A pier",
    "messages": [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Well {met}"},
        {"role": "user", "content": "The tide?"},
    ],
}
CONTEXT = "Mo's Persona: kind\n####\nA pier\n<START>\nAl: Hi\nMo: Well {met}\nAl: The tide?\n"
CANDIDATES = ["It rose.", "", "It rose 7 feet, and the café stayed shut.", "It rose.", " on day 3"]
LINES = {
    "memory_template": "",
    "prompt_template": "",
    "user_template": "{user_name}: {message}\n",
    "bot_template": "{bot_name}: {message}",
}


def close(rewards):
    return pytest.approx(rewards, abs=2e-4)


def rewards(folder, line, candidates, *flags):
    return answers("score", folder, [line | {"candidates": candidates}], *flags)[0]["rewards"]


def config(tmp_path, **fields):
    (tmp_path / "submission.json").write_text(json.dumps(fields))
    return "--config", tmp_path / "submission.json"


@pytest.mark.parametrize(("name", "labels"), [("gpt2", 1), ("gpt2", 2), ("gemma2", 1), ("distilbert", 2)])
def test_the_candidate_follows_the_conversation_as_a_bot_message(name, labels):
    folder = classifier_model(name, labels)
    reference = Reference(folder)
    assert rewards(folder, CHAT, CANDIDATES) == close(
        [reference.text_reward(f"{CONTEXT}Mo: {text}\n") for text in CANDIDATES]
    )


def test_bert_reads_the_context_and_the_candidate_as_a_pair(tmp_path):
    folder = classifier_model("bert", 1)
    reference = Reference(folder)
    assert rewards(folder, CHAT, CANDIDATES) == close(
        [reference.text_reward(CONTEXT, f"Mo: {text}\n") for text in CANDIDATES]
    )

    reference.tokenizer.truncation_side = "left"
    expected = reference.text_reward(
        "Al: Hi Mo: Well {met} Al: The tide?", "Mo: Up", truncation="only_first", max_length=16
    )
    assert rewards(folder, CHAT, ["Up"], *config(tmp_path, reward_formatter=LINES, reward_max_token_input=16)) == close(
        [expected]
    )


def test_the_real_cross_encoder_prefers_an_answer():
    folder = models.real_model(models.MS_MARCO)
    question, replies = "How high did the tide rise?", ["I like tea.", "The tide rose seven feet."]
    scores = rewards(folder, {"prompt": question}, replies)
    assert scores == close([Reference(folder).text_reward(question, reply) for reply in replies])
    assert scores[1] > scores[0] + 5


def test_the_real_sentiment_model_prefers_a_kind_reply():
    folder = models.real_model(models.SST2)
    replies = ["What an awful, stupid question.", "What a lovely question!"]
    scores = rewards(folder, CHAT, replies)
    assert scores == close([Reference(folder).text_reward(f"{CONTEXT}Mo: {reply}\n") for reply in replies])
    assert scores[0] < 0 < scores[1]


@pytest.mark.parametrize("limit", [50, None])
def test_the_context_is_cut_once_for_the_longest_candidate(limit, tmp_path):
    folder = classifier_model("gpt2", 1)
    reference = Reference(folder)
    chat = CHAT | {"messages": [{"role": "user", "content": families.TEXT}]}
    whole = [reference.encode(f"Al: {families.TEXT}\nMo: {text}") for text in CANDIDATES]
    excess = max(map(len, whole)) - (limit or families.CONTEXT)
    flags = config(tmp_path, reward_formatter=LINES, reward_max_token_input=limit)
    assert rewards(folder, chat, CANDIDATES, *flags) == close([reference.reward(input_ids=t[excess:]) for t in whole])


@pytest.mark.parametrize("kind", ["mistral", "llama3"])
def test_tokens_that_span_the_context_and_a_candidate_are_those_of_one_text(kind, tmp_path, tmp_path_factory):
    source = vocabularies.folder_of(kind, tmp_path_factory)
    folder = save_classifier(tmp_path / "model", "llama", vocab_size=len(vocabularies.reference(source)))
    vocabularies.copy_tokenizer(source, folder)
    reference = Reference(folder)
    prompt, endings = families.TEXT + awkward_text.SAMPLES[0] + " On the", ["re", " pier", "", "  \u65e5\u672c"]
    whole = [reference.tokenizer.encode(prompt + ending, verbose=False) for ending in endings]
    assert {tokens[0] for tokens in whole} == {reference.tokenizer.bos_token_id}
    excess = max(map(len, whole)) - families.CONTEXT
    expected = [reference.reward(input_ids=tokens[:1] + tokens[1 + excess :]) for tokens in whole]
    assert rewards(folder, {"prompt": prompt}, endings) == close(expected)


def test_a_candidate_that_is_too_long_by_itself_loses_its_end(tmp_path):
    folder = classifier_model("distilbert", 2)
    expected = Reference(folder).text_reward(f"Mo: {families.TEXT}", truncation=True, max_length=20)
    assert rewards(folder, CHAT, [families.TEXT], *config(tmp_path, reward_max_token_input=20)) == close([expected])


def test_candidates_on_both_sides_of_longropes_original_context():
    folder = classifier_model("longrope", 1)
    reference = Reference(folder)
    prompt, endings = "On day 1 the tide rose", [" far", families.TEXT[:200], " 2"]
    assert len(reference.encode(prompt + endings[0])) < 32 < len(reference.encode(prompt + endings[1]))
    assert rewards(folder, {"prompt": prompt}, endings) == close([reference.text_reward(prompt + e) for e in endings])


def test_only_a_template_spells_special_tokens(tmp_path):
    folder = save_classifier(tmp_path / "model", "gpt2", pad_token_id=0)
    reference = Reference(folder)
    formatter = LINES | {"user_template": "{message}" + families.END, "bot_template": "{message}" + families.END}
    spelled = reference.tokenizer.encode(families.END, split_special_tokens=True)
    assert len(spelled) > 1
    chat = {"messages": [{"role": "user", "content": families.END}]}
    scores = rewards(folder, chat, [families.END], *config(tmp_path, reward_formatter=formatter))
    assert scores == close([reference.reward(input_ids=[*spelled, 0, *spelled, 0])])


def test_without_a_reward_formatter_the_models_own_chat_template_is_used(tmp_path):
    folder = shutil.copytree(classifier_model("llama", 1), tmp_path / "model")
    edit_json(folder / "tokenizer_config.json", chat_template=families.CHAT_TEMPLATE)
    reference = Reference(folder)

    def tokens(history, reply):
        messages = [{"role": "system", "content": "kind\nA pier"}, *history, {"role": "assistant", "content": reply}]
        return reference.tokenizer.apply_chat_template(messages)["input_ids"]

    def expected(history):
        return close([reference.reward(input_ids=tokens(history, text)) for text in CANDIDATES])

    history = CHAT["messages"]
    assert rewards(folder, CHAT, CANDIDATES) == expected(history)
    limit = len(tokens(history, CANDIDATES[2])) - 1
    assert rewards(folder, CHAT, CANDIDATES, *config(tmp_path, reward_max_token_input=limit)) == expected(history[2:])
    by_formatter = rewards(folder, CHAT, ["Up"], *config(tmp_path, reward_formatter={}))
    assert by_formatter == close([reference.text_reward(f"{CONTEXT}Mo: Up\n")])


def test_a_server_returns_the_candidate_that_transformers_scores_highest(tmp_path):
    folder = classifier_model("gpt2", 2)
    reference = Reference(folder)
    flags = config(
        tmp_path,
        formatter={},
        reward_formatter={"prompt_template": "", "memory_template": ""},
        generation_params={"best_of": 6},
    )
    with serving(families.family_model("llama"), "--reward", folder, *flags) as server:
        reply = server.post("/v1/chat/completions", CHAT | {"max_tokens": 6, "seed": 1, "return_candidates": True})
        assert server.post("/apply-template", CHAT)["prompt"] == CONTEXT + "Mo:"
    texts = [candidate["text"] for candidate in reply["candidates"]]
    expected = [reference.text_reward(f"Al: Hi\nMo: Well {{met}}\nAl: The tide?\nMo: {text}\n") for text in texts]
    assert len(set(texts)) == 6
    assert [candidate["reward"] for candidate in reply["candidates"]] == close(expected)
    assert reply["choices"][0]["message"]["content"] == texts[expected.index(max(expected))]


def test_what_cannot_give_rewards_is_refused(tmp_path):
    def refusal(folder, *flags, stdin=""):
        return slipway("score", folder, *flags, stdin=stdin, status=2).stderr

    bert = classifier_model("bert", 1)
    assert "has no classifier head" in refusal(families.family_model("gpt2"))
    assert "has 3 labels" in refusal(classifier_model("gpt2", 3))
    assert "raise reward_max_token_input" in refusal(bert, *config(tmp_path, reward_max_token_input=3))
    assert "'candidates'" in refusal(bert, stdin=json.dumps(CHAT))
    wrong = refusal(bert, *config(tmp_path, reward_formatter={"bot_template": "{mesage}"}, replicas="many"))
    assert all(words in wrong for words in ["reward_formatter.bot_template", "{mesage}", "replicas"])
