#include "chat/remote/engine_reply.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>
#include <utility>

#include "base/quoting.h"
#include "chat/remote/engine_server.h"

namespace slipway {
namespace {

template <typename Read>
auto blaming_the_engine(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error{Kind::environment, "{}", error.what()};
  }
}

std::string complaint_in(std::string_view body) {
  const Json document = Json::parse(body.substr(0, 10'000), nullptr, false);
  for (const char* place : {"/error/message", "/error", "/message", "/detail"}) {
    const Json::json_pointer pointer{place};
    if (document.contains(pointer) && document[pointer].is_string())
      return one_line(document[pointer].get<std::string>());
  }
  return one_line(body);
}

std::size_t count_or_zero(const Field& field) { return field.optional_integer(0, INT32_MAX).value_or(0); }

/// Null stands for minus infinity, which JSON lacks.
float engine_logprob(const Field& field) { return static_cast<float>(field.number(-HUGE_VAL, HUGE_VAL, -HUGE_VAL)); }

/// Undoes "bytes:\xc3\xa9", OpenAI's spelling of a token that is not whole UTF-8.
std::string spelled_bytes(std::string_view spelling) {
  if (!spelling.starts_with("bytes:\\x")) return std::string{spelling};
  std::string bytes;
  for (spelling.remove_prefix(6); spelling.size() >= 4; spelling.remove_prefix(4)) {
    unsigned char byte = 0;
    const std::string_view digits = spelling.substr(2, 2);
    std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

ScoredPiece listed_piece(const Field& entry) {
  ScoredPiece piece{.logprob = engine_logprob(entry["logprob"])};
  for (const Field& byte : entry["bytes"].items()) piece.bytes += static_cast<char>(byte.integer(0, 255));
  if (!entry["bytes"]) piece.bytes = entry["token"].text();
  return piece;
}

/// llama-server writes a list, as for a chat. The others write columns.
std::vector<GeneratedToken> read_engine_tokens(const Field& logprobs) {
  std::vector<GeneratedToken> tokens;
  for (const Field& entry : logprobs["content"].items()) {
    GeneratedToken& token = tokens.emplace_back(listed_piece(entry));
    for (const Field& other : entry["top_logprobs"].items()) token.likeliest.push_back(listed_piece(other));
  }
  if (!tokens.empty()) return tokens;
  const std::vector<Field> spellings = logprobs["tokens"].items();
  const std::vector<Field> tops = logprobs["top_logprobs"].items();
  for (const Field& logprob : logprobs["token_logprobs"].items()) {
    const std::size_t i = tokens.size();
    GeneratedToken& token = tokens.emplace_back();
    token.sampled = {i < spellings.size() ? spelled_bytes(spellings[i].text()) : "", engine_logprob(logprob)};
    if (i >= tops.size()) continue;
    for (const Field& other : tops[i].members())
      token.likeliest.push_back({spelled_bytes(other.key()), engine_logprob(other)});
  }
  return tokens;
}

EnginePart read_engine_part(const Field& choice, std::size_t choices, std::size_t likeliest) {
  Choice part{.text = choice["text"] ? choice["text"].text() : "", .tokens = read_engine_tokens(choice["logprobs"])};
  part.index = choice["index"] ? choice["index"].id(choices) : 0;
  for (GeneratedToken& token : part.tokens) {
    std::ranges::stable_sort(token.likeliest, std::greater{}, &ScoredPiece::logprob);
    token.likeliest.resize(std::min(token.likeliest.size(), likeliest));
  }
  if (const Field reason = choice["finish_reason"]; reason && !reason.text().empty()) {
    if (reason.text() == "abort" || reason.text() == "error") reason.must_be("stop or length");
    part.ending = reason.text() == "length" ? Ending::length : Ending::stop;
  }
  return {std::move(part)};
}

}  // namespace

Error engine_refusal(int status, std::string_view body) {
  // Such a body may quote the key.
  if (status == 401 || status == 403) {
    return Error{Kind::environment, "the engine refuses this server's key; set {} to the right one",
                 engine_key_variable};
  }
  const std::string complaint = complaint_in(body);
  if (status == 400 || status == 413 || status == 422)
    return Error{Kind::bad_input, "the engine refuses: {}", complaint};
  const Kind kind = status == 429 ? Kind::overloaded : (status > 501 ? Kind::interrupted : Kind::environment);
  return Error{kind, "the engine answered {}: {}", status, complaint};
}

Field read_engine_document(std::string_view text) {
  Field document = blaming_the_engine([&] { return Field::parse("the engine's reply", text); });
  const Field error = document["error"];
  if (!error) return document;
  const bool has_status = error.is_object() && error["code"].json().is_number_integer();
  throw engine_refusal(has_status ? error["code"].json().get<int>() : 500, text);
}

std::optional<Usage> reported_usage(const Field& document) {
  return blaming_the_engine([&]() -> std::optional<Usage> {
    if (const Field usage = document["usage"]) {
      return Usage{.prompt_tokens = count_or_zero(usage["prompt_tokens"]),
                   .generated_tokens = count_or_zero(usage["completion_tokens"]),
                   .cached_tokens = count_or_zero(usage["prompt_tokens_details"]["cached_tokens"])};
    }
    if (const Field timings = document["timings"]) return Usage{.cached_tokens = count_or_zero(timings["cache_n"])};
    return std::nullopt;
  });
}

std::vector<EnginePart> read_engine_parts(const Field& document, std::size_t choices, std::size_t likeliest) {
  return blaming_the_engine([&] {
    std::vector<EnginePart> parts;
    for (const Field& choice : document["choices"].items())
      parts.push_back(read_engine_part(choice, choices, likeliest));
    if (parts.size() == 1)
      parts[0].generated_tokens = document["timings"]["predicted_n"].optional_integer(0, INT32_MAX);
    return parts;
  });
}

}  // namespace slipway
