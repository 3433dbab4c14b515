#include "convert/module_choice.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error_context.h"
#include "convert/anatomy.h"
#include "formats/scaled/decoding.h"
#include "model/linear_modules.h"
#include "tensor/weight_types.h"

namespace slipway {
namespace {

constexpr std::string_view weight_ending = ".weight";

/// A row is quantized as a whole, so this bounds the memory that it takes. No real layer has a tenth as many.
constexpr std::size_t max_module_inputs = 1 << 20;

class ModuleRegex {
 public:
  explicit ModuleRegex(const std::string& pattern) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_ = {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), 0, &error, &offset, nullptr),
             pcre2_code_free};
    if (!code_) throw Error{Kind::bad_input, "--modules {:?} is not a regular expression: {}", pattern, explain(error)};
  }

  bool is_found_in(std::string_view name) const {
    const int status =
        pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(name.data()), name.size(), 0, 0, match_.get(), nullptr);
    if (status >= PCRE2_ERROR_NOMATCH) return status >= 0;
    throw Error{Kind::bad_input, "--modules cannot be matched with {:?}: {}", name, explain(status)};
  }

 private:
  static std::string explain(int error) {
    std::array<char, 256> text{};
    pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
    return text.data();
  }

  std::shared_ptr<pcre2_code> code_;
  std::shared_ptr<pcre2_match_data> match_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

class ModuleChooser {
 public:
  ModuleChooser(const Checkpoint& model, const Target& target)
      : model_{model}, target_{target}, anatomy_{model}, linear_{*model.config}, index_{model} {
    if (target.modules) regex_.emplace(*target.modules);
  }

  ModuleChoice choose() && {
    for (const NamedTensor& named : model_.tensors) {
      if (named.name.ends_with(weight_ending) && named.tensor.shape().size() == 2) consider(named);
    }
    if (choice_.quantized.empty()) throw nothing_to_quantize().within(model_.origin);
    const std::span heads = LinearModules::tied_head_names();
    for (const std::string_view head : heads.first(anatomy_.tied && !anatomy_.is_known() ? heads.size() : 1)) {
      if (std::ranges::contains(choice_.others, head) || choice_.quantized.contains(std::string{head})) continue;
      choice_.others.emplace_back(head);
    }
    choice_.is_usual = !regex_ && choice_.others.size() == 1;
    return std::move(choice_);
  }

 private:
  void consider(const NamedTensor& named) {
    const std::string module = named.name.substr(0, named.name.size() - weight_ending.size());
    const std::optional<Role> role = anatomy_.role(named.name);
    const bool is_embedding = role == Role::token_embedding || role == Role::position_embedding;
    const Layout layout = linear_.is_conv1d(module) ? Layout::conv1d : Layout::linear;
    if (regex_ ? regex_->is_found_in(module) : role && !is_embedding && role != Role::output_head) {
      const std::optional<std::string_view> obstacle = find_obstacle(module, named, layout);
      if (!obstacle) {
        choice_.quantized.emplace(module, layout);
        return;
      }
      choice_.refused.emplace(module, *obstacle);
    }
    if (!is_embedding) choice_.others.push_back(module);
  }

  std::optional<std::string_view> find_obstacle(const std::string& module, const NamedTensor& named,
                                                Layout layout) const {
    const Tensor& weight = named.tensor;
    if (const auto reason = linear_.why_never_quantized(module)) return reason;
    if (anatomy_.tied && named.name == anatomy_.head) return "it is tied to the embedding";
    if (!holds_weights(weight.dtype()) || weight.values() == 0) return "it holds no floating-point weights";
    if (target_.format == Target::Format::fp8 && layout == Layout::conv1d) {
      return "it is a Conv1D, which compressed-tensors cannot load quantized; bnb-int8 and gguf:q8_0 can";
    }
    if (target_.format != Target::Format::fp8 && LinearModules::is_expert(module)) {
      return "transformers joins experts into a tensor that bitsandbytes cannot hold";
    }
    const std::size_t outputs = layout == Layout::conv1d ? weight.columns() : weight.rows();
    const Tensor* bias = index_.find(module + ".bias");
    if (bias != nullptr && bias->values() != outputs) return "its bias shows that it is not [outputs, inputs]";
    if (weight.values() / outputs > max_module_inputs) return "it has over a million inputs";
    return std::nullopt;
  }

  Error nothing_to_quantize() const {
    const std::string target = target_name(target_);
    if (!choice_.refused.empty()) {
      const auto& [module, reason] = *choice_.refused.begin();
      return Error{Kind::bad_input, "{} can quantize none of the chosen modules. For the first, {:?}, {}", target,
                   module, reason};
    }
    const std::string candidates = choice_.others.empty() ? "none" : summarize_modules(choice_.others);
    if (regex_) {
      return Error{Kind::bad_input, "--modules {:?} matches no linear module; the modules with a matrix are {}",
                   *target_.modules, candidates};
    }
    return Error{Kind::bad_input,
                 "the architecture's linear modules are not known, so {} needs --modules REGEX; the modules with a "
                 "matrix are {}",
                 target, candidates};
  }

  const Checkpoint& model_;
  const Target& target_;
  Anatomy anatomy_;
  LinearModules linear_;
  TensorIndex index_;
  std::optional<ModuleRegex> regex_;
  ModuleChoice choice_;
};

}  // namespace

ModuleChoice choose_modules(const Checkpoint& model, const Target& target) {
  return ModuleChooser{model, target}.choose();
}

}  // namespace slipway
