#pragma once

#include <string_view>

#include "text/tokenizer/definition.h"

namespace slipway::tokenizer {

inline constexpr std::string_view gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

inline constexpr std::string_view llama3_pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                                                   R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

inline constexpr std::string_view qwen2_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

inline constexpr std::string_view tekken_pattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

inline constexpr std::string_view gpt4o_pattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

inline constexpr NormalForm nfc{.composed = true};

/// Byte-level BPE whose words are the matches of `pattern`.
inline Pipeline byte_level_pipeline(std::string_view pattern, bool add_prefix_space = false) {
  Pipeline pipeline{.decoder = {.byte_level = true}};
  const bool built_in = pattern == gpt2_pattern;
  if (!built_in) pipeline.pre_tokenizers.emplace_back(Split{.pattern = {std::string{pattern}, true}});
  pipeline.pre_tokenizers.emplace_back(ByteLevel{.add_prefix_space = add_prefix_space, .use_regex = built_in});
  return pipeline;
}

/// SentencePiece's BPE with byte fallback.
inline Pipeline metaspace_pipeline(Metaspace::Scheme prepend) {
  return {.pre_tokenizers = {Metaspace{.prepend = prepend}},
          .byte_fallback = true,
          .decoder = {.space = std::string{space_mark},
                      .byte_fallback = true,
                      .strip_leading_space = prepend != Metaspace::Scheme::never}};
}

/// The same with normalizers in place of Metaspace, so that a prefix goes before every stretch of ordinary text.
inline Pipeline space_marking_pipeline(bool add_prefix) {
  Pipeline pipeline = metaspace_pipeline(add_prefix ? Metaspace::Scheme::always : Metaspace::Scheme::never);
  pipeline.pre_tokenizers.clear();
  if (add_prefix) pipeline.normalizers.emplace_back(Prepend{std::string{space_mark}});
  pipeline.normalizers.emplace_back(Replace{{" "}, std::string{space_mark}});
  return pipeline;
}

}  // namespace slipway::tokenizer
