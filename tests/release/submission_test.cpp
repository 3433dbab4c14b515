#include "release/submission.h"

#include <nlohmann/json.hpp>

#include "support/errors.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

constexpr const char* reference_submission = R"(model_name: storyteller
model_repo: ./run
target: gguf:q4_k_m
step: 6750
variants: {gpu: "onnx:f16"}
reward_repo: default
reward_max_token_input: 256
generation_params:
  temperature: 1.0
  top_k: 40
  stopping_words: ["\n", "<|eot_id|>", "You:", no]
  max_input_tokens: 768
  max_output_tokens: 64
  best_of: 8
formatter: &format
  memory_template: ""
  response_template: "### Response:\n{bot_name}:"
reward_formatter:
  <<: *format
  truncate_by_message: True
gates: {max_kl: 0.05, max_p95_latency_s: 60, min_family_friendly_score: 0.4}
)";

Submission submission_from(std::string_view text) { return read_submission(parse_submission_text(text, "s"), "s"); }

std::map<std::string, std::string> submission_problems(std::string_view text) {
  std::map<std::string, std::string> found;
  try {
    submission_from(text);
  } catch (const SubmissionError& error) {
    for (const FieldProblem& problem : error.problems()) found[problem.field] = problem.message;
  }
  return found;
}

TEST(SubmissionFile, EveryKindOfFieldIsRead) {
  const TemporaryFolder folder;
  folder.write("run/config.json", "{}");
  const Submission read = read_submission_file(folder.write("story.yaml", reference_submission));
  EXPECT_EQ(read.source, std::filesystem::canonical(folder.path() / "run"));
  EXPECT_EQ(read.source_options.step, "6750");
  EXPECT_EQ(target_name(read.target), "gguf:q4_k_m");
  EXPECT_EQ(target_name(read.variants.at("gpu")), "onnx:f16");
  EXPECT_EQ(read.reward, "default");
  EXPECT_EQ(read.chat.generation.stopping_words, (std::vector<std::string>{"\n", "<|eot_id|>", "You:", "no"}));
  EXPECT_EQ(read.chat.generation.best_of, 8);
  EXPECT_EQ(read.chat.generation.top_p, std::nullopt);
  EXPECT_EQ(read.chat.formatter->memory_template, "");
  EXPECT_EQ(read.chat.formatter->bot_template, "{bot_name}: {message}\n");
  EXPECT_EQ(read.chat.reward_formatter->response_template, "### Response:\n{bot_name}:");
  EXPECT_TRUE(read.chat.reward_formatter->truncate_by_message);
  EXPECT_EQ(read.limits.max_kl, 0.05);
  EXPECT_EQ(read.min_family_friendly_score, 0.4);
}

TEST(SubmissionFile, ItsJsonReadsBackTheSame) {
  const Json written = submission_json(submission_from(reference_submission));
  EXPECT_EQ(written["generation_params"]["top_k"], 40);
  EXPECT_EQ(submission_json(submission_from(dump_json(written))), written);
}

TEST(SubmissionFile, OnlyTheModelIsRequired) {
  EXPECT_EQ(dump_json(submission_json(submission_from("Model_Repo: org/Name"))),
            R"({"model_name":"org/Name","model_repo":"org/Name","target":"gguf:q8_0","replicas":1})");
  EXPECT_EQ(submission_from("{model_repo: a/b, model_name: 1.10}").name, "1.10");
}

TEST(SubmissionFile, AllProblemsComeAtOnce) {
  const auto problems = submission_problems(
      "model_rpo: a/b\ntarget: gguf:q9\nreplicas: 0\nvariants: {../up: fp8}\n"
      "generation_params: {temprature: 1, best_of: many}\ngates: 3\nzzz: 1\n");
  EXPECT_EQ(problems.size(), 9);
  EXPECT_EQ(problems.at("model_rpo"), "is not a field; did you mean 'model_repo'?");
  EXPECT_EQ(problems.at("generation_params.temprature"), "is not a field; did you mean 'temperature'?");
  EXPECT_EQ(problems.at("generation_params.best_of"), "must be a whole number from 1 to 128, not \"many\"");
  EXPECT_TRUE(problems.at("zzz").contains("the fields here are model_repo"));
  for (const char* field : {"model_repo", "target", "replicas", "variants.../up", "gates"}) {
    EXPECT_TRUE(problems.contains(field)) << field;
  }
}

TEST(SubmissionFile, AMissingPathIsAProblemUnlessTheModelIsGivenApart) {
  const TemporaryFolder folder;
  const auto file = folder.write("story.yaml", reference_submission);
  EXPECT_TRUE(fails_with(Kind::bad_input, "/run does not exist", [&] { read_submission_file(file); }));
  EXPECT_EQ(read_submission_file(file, false).name, "storyteller");
}

TEST(SubmissionFile, EveryWayToSaveItReadsTheSame) {
  const std::string clean = "model_repo: a/b\nformatter:\n  memory_template: |\n    {memory}\n";
  std::string windows = "\uFEFF";
  std::string old_mac;
  std::string utf16 = "\xFF\xFE";
  for (const char letter : clean) {
    windows += letter == '\n' ? "\r\n" : std::string{letter};
    old_mac += letter == '\n' ? '\r' : letter;
    utf16 += {letter, '\0'};
  }
  for (const std::string& saved : {windows, old_mac, utf16, "\n\nMODEL_Repo" + clean.substr(clean.find(':'))}) {
    EXPECT_EQ(submission_json(submission_from(saved)), submission_json(submission_from(clean)));
  }
}

TEST(SubmissionFile, WhatIsNoSubmissionIsNamed) {
  const auto refused = [](std::string_view text, std::string_view words) {
    return fails_with(Kind::bad_input, words, [&] { submission_from(text); });
  };
  EXPECT_TRUE(refused("", "is empty"));
  EXPECT_TRUE(refused("- a\n- b\n", "has no fields"));
  EXPECT_TRUE(refused("model_repo: a/b\nformatter: [\n", "at line 3"));
  EXPECT_TRUE(refused("model_repo: a/b\nmodel_repo: c/d\n", "line 2 gives \"model_repo\" a second time"));
  EXPECT_TRUE(refused("model_repo: a/b\n---\nmodel_repo: c/d\n", "several documents"));
  EXPECT_TRUE(refused("model_name:\u00A0a\nmodel_repo: a/b\n", "no-break spaces"));
  EXPECT_TRUE(refused("My submission\nmodel_repo: a/b\n", "at line 2"));
  EXPECT_TRUE(refused("a: &a [*a]\n", "more deeply nested"));
}

}  // namespace
}  // namespace slipway
