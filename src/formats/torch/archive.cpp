#include "formats/torch/archive.h"

#include "base/error_context.h"
#include "formats/signature.h"

namespace slipway {
namespace {

using Type = PickleValue::Type;

/// ("storage", class, key, device, count), and in the legacy format a sixth field for a view of the storage.
struct StorageId {
  const TorchElementType* type;
  std::string_view key;
  std::uint64_t count;
  const PickleValue* view = nullptr;

  static bool describes(const PickleValue& id) { return id.items.size() >= 5 && id.items[0]->is_text("storage"); }

  explicit StorageId(const PickleValue& id)
      : type{torch_element_type(id.items[1]->text)},
        key{id.items[2]->as_text("a storage's key")},
        count{id.items[4]->as_count("a storage's size")} {
    if (type == nullptr) throw Error{Kind::bad_input, "{} is not a known storage type", id.items[1]->description()};
    if (id.items.size() > 5 && !id.items[5]->is(Type::none)) view = id.items[5];
  }
};

FileRange elements_of(FileRange range, std::uint64_t first, std::uint64_t count, const StorageId& id) {
  const std::uint64_t held = range.size / id.type->bytes;
  if (first > held || count > held - first) {
    throw Error{Kind::bad_input, "storage {:?} should have {} elements but has {}; the file is damaged", id.key,
                first + count, held};
  }
  return {range.offset + first * id.type->bytes, count * id.type->bytes};
}

void read_legacy_magic(ByteCursor& input) {
  // Protocols 0 and 1 spell the number in decimal.
  const Pickle magic = read_pickle(input);
  if (magic.root->text == "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19" ||
      magic.root->text == "119547037146038801333356L") {
    return;
  }
  throw Error{Kind::bad_input, "is a plain pickle, not a file that torch.save wrote; save the state dict with that"};
}

}  // namespace

TorchArchive::TorchArchive(SharedBytes file) : file_{std::move(file)} {
  require_content(*file_);
  within(file_->name(), [&] {
    const std::string start = ByteCursor{*file_, 0, std::min<std::uint64_t>(file_->size(), 2)}.text(2);
    if (start == "PK") {
      read_zip();
    } else if (start[0] == '\x80' || start == "L1") {
      read_legacy();
    } else {
      throw Error{Kind::bad_input, "is not a file that torch.save wrote: it begins like neither a zip nor a pickle"};
    }
  });
}

const ZipRecord& TorchArchive::record(std::string_view name) const {
  const auto found = zip_.records.find(name);
  if (found == zip_.records.end()) {
    throw Error{Kind::bad_input, "is missing; the file is damaged, or is a zip that torch.save did not write"};
  }
  return found->second;
}

void TorchArchive::read_zip() {
  zip_ = read_zip_directory(*file_);
  if (zip_.records.contains("constants.pkl")) {
    throw Error{Kind::bad_input, "is a TorchScript program; save its state_dict() with torch.save instead"};
  }
  const auto open_record = [&](std::string_view name) {
    return within(fmt::format("record {:?}", name), [&] {
      const FileRange range = locate_checked_record(*file_, record(name));
      return ByteCursor{*file_, range.offset, range.offset + range.size};
    });
  };
  ByteCursor input = open_record("data.pkl");
  pickle_ = read_pickle(input);
  if (!zip_.records.contains("byteorder")) return;
  ByteCursor content = open_record("byteorder");
  const std::string order = content.text(std::min<std::uint64_t>(content.left(), 16));
  big_endian_ = order == "big";
  if (!big_endian_ && order != "little") throw Error{Kind::bad_input, "has the unknown byte order {:?}", order};
}

void TorchArchive::read_legacy() {
  ByteCursor input{*file_, 0, file_->size()};
  read_legacy_magic(input);
  if (read_pickle(input).root->number != 1001) throw Error{Kind::bad_input, "has an unknown torch.save version"};
  read_pickle(input);  // It describes the machine, but the data are little-endian on all.
  pickle_ = read_pickle(input);

  std::map<std::string_view, std::size_t> element_bytes;
  for (const PickleValue* id : pickle_.persistent_ids) {
    if (!StorageId::describes(*id)) continue;
    const StorageId parsed{*id};
    element_bytes.emplace(parsed.key, parsed.type->bytes);
  }
  const Pickle keys = read_pickle(input);
  for (const PickleValue* key : keys.root->as_sequence("the list of storages")) {
    const auto found = element_bytes.find(key->as_text("a storage's key"));
    if (found == element_bytes.end())
      throw Error{Kind::bad_input, "lists a storage {:?} that it never uses", key->text};
    std::uint64_t bytes = 0;
    if (__builtin_mul_overflow(input.number(8), found->second, &bytes)) bytes = UINT64_MAX;
    legacy_storages_.emplace(key->text, FileRange{input.position(), bytes});
    input.skip(bytes);
    element_bytes.erase(found);
  }
}

TorchStorage TorchArchive::storage(const PickleValue& reference) const {
  if (!reference.is(Type::persistent) || !StorageId::describes(*reference.arguments)) {
    throw Error{Kind::bad_input, "its data must be a storage, but are {}", reference.description()};
  }
  const StorageId id{*reference.arguments};
  const std::string name = fmt::format("data/{}", id.key);
  const auto legacy = legacy_storages_.find(id.key);
  FileRange range = legacy != legacy_storages_.end()
                        ? legacy->second
                        : within(fmt::format("record {:?}", name), [&] { return locate_record(*file_, record(name)); });
  range = elements_of(range, 0, id.count, id);
  if (id.view != nullptr) {
    const auto& view = id.view->as_sequence("a view of a storage");
    if (view.size() != 3) throw Error{Kind::bad_input, "a view of a storage must have three fields"};
    range = elements_of(range, view[1]->as_count("a view's offset"), view[2]->as_count("a view's size"), id);
  }
  return {id.type, range};
}

}  // namespace slipway
