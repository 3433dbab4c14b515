#include "formats/peft/module_patterns.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/format.h"
#include "base/interrupt.h"

namespace slipway {
namespace {

// An init that chooses ranks writes one pattern per module.
constexpr std::size_t max_patterns = 100'000;
// For one module: the patterns share the first, and each has the second.
constexpr std::size_t shared_match_steps = 1'000'000;
constexpr std::size_t own_match_steps = 2000;

}  // namespace

ModulePatterns::ModulePatterns(const Field& map) {
  for (const Field& value : map.members(max_patterns)) {
    const std::string pattern = fmt::format(R"((.*\.)?({})$)", value.key());
    int error = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), PCRE2_ANCHORED,
                                     &error, &offset, nullptr);
    if (code == nullptr) value.fail("has a key that is not a valid regular expression");
    entries_.push_back({value, {code, pcre2_code_free}});
  }
}

std::optional<Field> ModulePatterns::find(std::string_view module) const {
  const std::shared_ptr<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  const std::shared_ptr<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  pcre2_set_match_limit(context.get(), own_match_steps + shared_match_steps / (entries_.size() + 1));
  for (const auto& [value, code] : entries_) {
    throw_if_interrupted();
    const int status = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(module.data()), module.size(), 0, 0,
                                   data.get(), context.get());
    if (status >= 0) return value;
    if (status != PCRE2_ERROR_NOMATCH) value.fail(fmt::format("has a key that is too costly to match on {:?}", module));
  }
  return std::nullopt;
}

}  // namespace slipway
