#include "measure/text_comparison.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/progress.h"
#include "measure/sample_text.h"
#include "text/chat_template.h"
#include "text/guessed_ends.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

/// Throws check_failed, which read_alike turns into its result.
template <typename... Args>
[[noreturn]] void differ(fmt::format_string<Args...> message, Args&&... args) {
  throw Error{Kind::check_failed, message, std::forward<Args>(args)...};
}

class TokenizerPair {
 public:
  TokenizerPair(const Checkpoint& source, const Checkpoint& artifact)
      : source_{Tokenizer::load(source)}, artifact_{Tokenizer::load(artifact)} {}

  std::vector<Token> encode(const MarkedText& text) const {
    std::vector<Token> tokens = source_.encode(text);
    const std::vector<Token> other = artifact_.encode(text);
    if (tokens == other) return tokens;
    const std::size_t place = std::ranges::mismatch(tokens, other).in1 - tokens.begin();
    differ("the artifact's tokenizer reads the text differently: it gives {} where the source's gives {}",
           describe(artifact_, other, place), describe(source_, tokens, place));
  }

  /// What the tokenizers put before a raw prompt.
  std::vector<Token> prefix() const {
    const std::vector<Token> text = encode({{"a"}});
    const std::vector<Token> tokens = source_.with_special_tokens(text);
    if (const std::vector<Token> other = artifact_.with_special_tokens(text); other != tokens) {
      differ("the artifact's tokenizer adds other special tokens to a prompt: \"a\" is {}, but {} for the source",
             other, tokens);
    }
    return prompt_prefix(source_);
  }

  /// Covers the tokens that no sample text has. A format may add unused tokens after the source's.
  void check_vocabularies() const {
    for (Token token = 0; std::cmp_less(token, source_.size()); ++token) {
      if (source_.piece(token) == artifact_.piece(token)) continue;
      differ("the artifact's tokenizer has another vocabulary: token {} is {:?}, but {:?} in the source's", token,
             artifact_.piece(token), source_.piece(token));
    }
  }

  /// `guessed` are those of the artifact's that its file does not state.
  void check_end_tokens(std::span<const Token> guessed) const {
    const std::set<Token> wanted{source_.end_tokens().begin(), source_.end_tokens().end()};
    const std::set<Token> found{artifact_.end_tokens().begin(), artifact_.end_tokens().end()};
    if (found == wanted) return;
    std::set<Token> stated = found;
    std::erase_if(stated,
                  [&](Token token) { return !wanted.contains(token) && std::ranges::contains(guessed, token); });
    if (stated != wanted) differ("the artifact's end tokens are {}, but the source's are {}", found, wanted);
    log_info(
        "warning: the artifact does not list its end tokens; by their spelling they are {}, but the source's are {}",
        found, wanted);
  }

 private:
  static std::string describe(const Tokenizer& tokenizer, std::span<const Token> tokens, std::size_t place) {
    if (place == tokens.size()) return "no more tokens";
    return fmt::format("token {} {:?}", tokens[place], tokenizer.piece(tokens[place]));
  }

  Tokenizer source_;
  Tokenizer artifact_;
};

/// The text, or else why the template cannot be parsed or refuses the conversation.
std::expected<MarkedText, std::string> try_render(const Checkpoint& model, const Json& messages, bool wants_reply) {
  try {
    const std::optional<ChatTemplate> loaded = ChatTemplate::load(model.files);
    if (!loaded) return std::unexpected{"there is no chat template"};
    return loaded->render(messages, wants_reply);
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    return std::unexpected{error.what()};
  }
}

std::expected<MarkedText, std::string> render_alike(const Checkpoint& source, const Checkpoint& artifact,
                                                    const Json& messages, bool wants_reply) {
  auto wanted = try_render(source, messages, wants_reply);
  const auto found = try_render(artifact, messages, wants_reply);
  if (!wanted && !found) return wanted;
  if (!found) differ("the artifact cannot render a conversation that the source can: {}", found.error());
  if (!wanted) differ("the artifact's chat template renders a conversation that the source cannot: {}", wanted.error());

  const std::string text = joined(*found);
  // A template may write the time. Then the artifact's text equals the source's from just before or just after.
  if (joined(*wanted) != text) wanted = try_render(source, messages, wants_reply).value_or(*wanted);
  const std::string other = joined(*wanted);
  if (text == other) return wanted;
  const std::size_t place = std::ranges::mismatch(text, other).in1 - text.begin();
  differ("the artifact's chat template writes {:?} where the source's writes {:?}", text.substr(place, 40),
         other.substr(place, 40));
}

std::vector<std::vector<Token>> read_conversations(const Checkpoint& source, const Checkpoint& artifact,
                                                   const TokenizerPair& tokenizers) {
  std::vector<std::vector<Token>> conversations;
  std::string refusal;
  for (Json messages : built_in_conversations()) {
    if (const auto whole = render_alike(source, artifact, messages, false)) {
      conversations.push_back(tokenizers.encode(*whole));
    } else {
      refusal = whole.error();
    }
    messages.erase(messages.size() - 1);
    if (const auto prompt = render_alike(source, artifact, messages, true)) tokenizers.encode(*prompt);
  }
  if (!conversations.empty()) return conversations;

  const std::optional<std::string> wanted = chat_template_source(source.files);
  if (wanted != chat_template_source(artifact.files)) differ("the artifact's chat template is not the source's");
  if (wanted) log_info("No conversation is compared: {}", refusal);
  return {};
}

}  // namespace

std::expected<Corpus, std::string> read_alike(const Checkpoint& source, const Checkpoint& artifact,
                                              std::span<const std::string> sections) {
  try {
    const TokenizerPair tokenizers{source, artifact};
    Corpus corpus;
    for (const std::string& section : sections) corpus.sections.push_back(tokenizers.encode({{section}}));
    corpus.prefix = tokenizers.prefix();
    tokenizers.check_vocabularies();
    tokenizers.check_end_tokens(guessed_end_tokens(artifact.files));
    corpus.conversations = read_conversations(source, artifact, tokenizers);
    return corpus;
  } catch (const Error& error) {
    if (error.kind() != Kind::check_failed) throw;
    return std::unexpected{error.what()};
  }
}

}  // namespace slipway
