#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "text/tokenizer/merges.h"
#include "text/tokenizer/pipelines.h"
#include "text/tokenizer/readers.h"
#include "text/tokenizer/unicode.h"

// tokenizer.model is a protobuf message. The field numbers are those of sentencepiece_model.proto.
namespace slipway::tokenizer {
namespace {

[[noreturn]] void refuse_message() {
  throw Error{Kind::bad_input,
              "is damaged, or is not a SentencePiece model; download it again or, if it is in tiktoken's format as "
              "Llama 3's is, use the model's tokenizer.json"};
}

std::uint64_t take_varint(std::string_view& message) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !message.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(message.front());
    message.remove_prefix(1);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  refuse_message();
}

struct WireField {
  std::uint64_t number = 0;
  std::int64_t integer = 0;
  std::string_view bytes;
};

WireField take_field(std::string_view& message) {
  enum Wire { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };
  const std::uint64_t key = take_varint(message);
  const std::uint64_t wire = key & 7;
  if (wire == varint) return {.number = key >> 3, .integer = static_cast<std::int64_t>(take_varint(message))};
  if (wire != sized && wire != fixed32 && wire != fixed64) refuse_message();
  const std::uint64_t size = wire == sized ? take_varint(message) : wire == fixed32 ? 4 : 8;
  if (size > message.size()) refuse_message();
  const WireField field{.number = key >> 3, .bytes = message.substr(0, size)};
  message.remove_prefix(size);
  return field;
}

/// Of a field that is given twice, the last counts.
std::optional<WireField> find_field(std::string_view message, std::uint64_t number) {
  std::optional<WireField> found;
  while (!message.empty()) {
    if (const WireField field = take_field(message); field.number == number) found = field;
  }
  return found;
}

std::int64_t integer_field(std::string_view message, std::uint64_t number, std::int64_t if_absent) {
  return find_field(message, number).value_or(WireField{.integer = if_absent}).integer;
}

std::string_view bytes_field(std::string_view message, std::uint64_t number, std::string_view if_absent = {}) {
  return find_field(message, number).value_or(WireField{.bytes = if_absent}).bytes;
}

struct PieceModel {
  StringList pieces;
  std::vector<AddedToken> whole;  ///< The control and user-defined pieces.
  std::string_view trainer;
  std::string_view normalizer;
};

PieceModel read_piece_model(std::string_view message) {
  enum ModelField { piece = 1, trainer_spec = 2, normalizer_spec = 3 };
  enum PieceField { spelling = 1, type = 3 };
  enum PieceType { normal = 1, control = 3, user_defined = 4 };
  PieceModel model;
  while (!message.empty()) {
    const WireField field = take_field(message);
    if (field.number == trainer_spec) model.trainer = field.bytes;
    if (field.number == normalizer_spec) model.normalizer = field.bytes;
    if (field.number != piece) continue;
    const auto id = static_cast<Token>(model.pieces.size());
    model.pieces.push_back(bytes_field(field.bytes, spelling));
    if (model.pieces[id].empty() || find_invalid_utf8(model.pieces[id])) refuse_message();
    const std::int64_t kind = integer_field(field.bytes, type, normal);
    if (kind == control || kind == user_defined) model.whole.push_back({.id = id, .special = kind == control});
  }
  // The trainer's settings follow the pieces, so a file that ends between two pieces has none.
  if (model.pieces.empty() || model.trainer.empty()) refuse_message();
  return model;
}

/// A listed token that the model lacks takes the place of the piece with its id.
void rename_pieces(PieceModel& model, const std::map<std::int64_t, std::string>& listed) {
  const TokenTable original{model.pieces};
  for (const auto& [id, spelling] : listed) {
    if (id < 0 || id >= std::ssize(model.pieces) || spelling.empty() || original.find(spelling)) continue;
    model.pieces.set(id, spelling);
  }
}

/// What the generic class takes from the trainer's settings. It does not take the space before a text.
void read_trainer_settings(const PieceModel& model, Definition& definition) {
  enum TrainerField { byte_fallback = 35, unk_id = 40, bos_id, eos_id, unk_piece = 45, bos_piece, eos_piece };
  constexpr std::uint64_t precompiled_charsmap = 2;
  if (!bytes_field(model.normalizer, precompiled_charsmap).empty()) {
    throw Error{Kind::bad_input,
                "has normalization rules, which are not supported; Slipway has the rule \"identity\", as Llama, "
                "Mistral, Phi-3 and Gemma do"};
  }
  const auto named = [&](TrainerField id, TrainerField piece, std::string_view usual) {
    const std::string_view spelling = bytes_field(model.trainer, piece, usual);
    return integer_field(model.trainer, id, 0) < 0 ? std::nullopt : definition.tokens.find(spelling);
  };
  definition.pipeline = space_marking_pipeline(false);
  definition.pipeline.byte_fallback = integer_field(model.trainer, byte_fallback, 0) != 0;
  definition.pipeline.decoder.byte_fallback = definition.pipeline.byte_fallback;
  definition.bos = named(bos_id, bos_piece, "<s>");
  definition.eos = named(eos_id, eos_piece, "</s>");
  definition.substitute = definition.unknown = named(unk_id, unk_piece, "<unk>");
  definition.fuse_substitutes = true;
}

void require_bpe_model(const PieceModel& model) {
  constexpr std::uint64_t model_type = 3;
  enum ModelType { unigram = 1, bpe = 2 };
  const std::int64_t type = integer_field(model.trainer, model_type, unigram);
  if (type == bpe) return;
  throw Error{Kind::bad_input, "is a {} model, which is not supported; Slipway has BPE",
              type == unigram ? "Unigram" : "word or character"};
}

/// In transformers, such a list takes the place of the model's own control and user-defined pieces.
bool lists_extra_tokens(const Field& settings) {
  const Field extras = settings["extra_special_tokens"];
  return extras.is_given() ? !extras.is_object() : settings["additional_special_tokens"].is_given();
}

}  // namespace

Definition read_sentencepiece(const ByteSource& file, const Documents& documents, TokenizerClass type) {
  const std::string content = read_all(file);
  const auto listed = listed_spellings(documents);
  return within(file.name(), [&] {
    PieceModel model = read_piece_model(content);
    require_bpe_model(model);
    if (type == TokenizerClass::generic && !listed.empty()) rename_pieces(model, listed);
    Definition definition{.tokens = TokenTable{std::move(model.pieces)}};
    if (const auto id = definition.tokens.repeated()) {
      throw Error{Kind::bad_input, "has the piece {} twice", json_quoted(definition.tokens[*id])};
    }
    // transformers ranks them by id, whatever the pieces' scores.
    definition.merges = possible_merges(definition.tokens, [](Token /*id*/) { return true; });
    if (!lists_extra_tokens(documents.settings)) definition.added = std::move(model.whole);
    if (type == TokenizerClass::generic) read_trainer_settings(model, definition);
    return definition;
  });
}

}  // namespace slipway::tokenizer
