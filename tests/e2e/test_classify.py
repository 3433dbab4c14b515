"""`slipway classify` against transformers' sequence classifiers. The texts are model-written."""

import json
import shutil

import pytest
from safetensors.torch import load_file, save_file

from support import families, models
from support.classifiers import ENCODERS, Reference, answers, classifier_model, save_classifier
from support.program import slipway, slipway_json
from support.vocabularies import edit_json

TEXTS = ["A", "The café by the slip stayed shut, and nobody minded.", families.TEXT]


def assert_classifies_as_transformers(folder, texts=TEXTS, context=families.CONTEXT):
    reference = Reference(folder)
    results = answers("classify", folder, [{"text": text} for text in texts])
    for text, result in zip(texts, results, strict=True):
        expected = reference.text_logits(text, truncation=True, max_length=context)
        assert result["logits"] == pytest.approx(expected, abs=1e-4)
        assert result["labels"] == list(reference.model.config.id2label.values())
    return results


def copy_with_tensors(source, folder, change):
    shutil.copytree(source, folder)
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors", {"format": "pt"})
    return folder


@pytest.mark.parametrize("name", [*families.FAMILIES, "ministral", "longrope", *ENCODERS])
def test_every_family(name):
    assert_classifies_as_transformers(classifier_model(name, 3))


@pytest.mark.parametrize("name", [models.MS_MARCO, models.SST2])
def test_the_real_models(name):
    assert_classifies_as_transformers(models.real_model(name), ["", *TEXTS], context=512)


def test_labels_are_named_and_say_whether_they_exclude_each_other(tmp_path):
    labels = [f"kind {number}" for number in range(12)]
    many = save_classifier(tmp_path / "many", "bert", labels, problem_type="multi_label_classification")
    for folder, multi_label in [
        (many, True),
        (classifier_model("gpt2", 1), True),
        (classifier_model("gpt2", 2), False),
    ]:
        assert assert_classifies_as_transformers(folder, TEXTS[:1])[0]["multi_label"] is multi_label


@pytest.mark.parametrize("name", ["gpt2", "bert"])
def test_inspect_knows_a_classifier(name):
    report = slipway_json("inspect", classifier_model(name, 3))
    assert (report["supported"], report["labels"]) == (True, ["LABEL_0", "LABEL_1", "LABEL_2"])
    assert "classifies as LABEL_0" in slipway("inspect", classifier_model(name, 3)).stdout


def test_a_decoder_reads_its_last_token_that_is_not_padding(tmp_path):
    folder = save_classifier(tmp_path, "gpt2", pad_token_id=families.family_tokenizer().token_to_id("~"))
    bare, padded, *_ = assert_classifies_as_transformers(folder, ["tide", "tide~~", "~tide~a", "~~"])
    assert bare == padded


def test_special_tokens_in_a_text_stay_text():
    folder = classifier_model("bert", 3)
    expected = Reference(folder).text_logits("a [ SEP ] b")
    assert answers("classify", folder, [{"text": "a [SEP] b"}])[0]["logits"] == pytest.approx(expected, abs=1e-4)


def test_an_old_checkpoint_with_gamma_beta_and_a_pretraining_head(tmp_path):
    def aged(tensors):
        renamed = {
            n.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): t for n, t in tensors.items()
        }
        return renamed | {"cls.predictions.bias": tensors["classifier.bias"].clone()}

    assert_classifies_as_transformers(copy_with_tensors(classifier_model("bert", 3), tmp_path / "old", aged))


@pytest.mark.parametrize(
    ("name", "dropped", "changes", "words"),
    [
        ("gpt2", "score.", {"architectures": ["GPT2LMHeadModel"]}, "has no classifier head (score.weight)"),
        ("llama", "score.", {}, "has no classifier head"),
        ("bert", "classifier.", {}, "has no classifier head (classifier.weight)"),
        ("bert", "pooler", {}, "lacks bert.pooler.dense.weight"),
        ("distilbert", "2.output_layer_norm", {}, "missing: distilbert.transformer.layer.2.output_layer_norm.weight"),
        ("bert", None, {"architectures": ["BertForTokenClassification"]}, "ends in ForSequenceClassification"),
        ("bert", None, {"model_type": "roberta"}, "distilbert"),
        ("bert", None, {"is_decoder": True}, "is_decoder"),
        ("bert", None, {"hidden_act": "relu"}, "hidden_act"),
        ("gpt2", None, {"id2label": {"0": "only"}}, "score.weight is [3, 64], not [1, 64]"),
        ("gpt2", None, {"id2label": {"0": "a", "1": "b", "5": "c"}}, "id2label.2"),
    ],
)
def test_what_cannot_classify_is_refused(name, dropped, changes, words, tmp_path):
    def kept(tensors):
        return {key: tensor for key, tensor in tensors.items() if not dropped or dropped not in key}

    folder = copy_with_tensors(classifier_model(name, 3), tmp_path / "model", kept)
    edit_json(folder / "config.json", **changes)
    assert words in slipway("classify", folder, status=2).stderr


@pytest.mark.parametrize("line", ['{"txt": "a"}', '{"text": 5}', "[]", "plain text"])
def test_a_bad_line_is_named_after_the_earlier_ones_are_answered(line):
    result = slipway("classify", classifier_model("gpt2", 2), stdin='{"text": ""}\r\n\n' + line, status=2)
    assert len(json.loads(result.stdout)["logits"]) == 2
    assert "line 3" in result.stderr
