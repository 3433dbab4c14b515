#include "formats/torch/pickle.h"

#include <array>
#include <charconv>
#include <deque>
#include <utility>

#include "base/error.h"
#include "formats/torch/pickle_opcodes.h"

namespace slipway {
namespace {

using Op = PickleOpcode;
using Type = PickleValue::Type;

// A tensor takes about 30 steps and 1.3 kB, so about 100,000 are read, and converting them stays within 256 MiB.
constexpr std::uint64_t max_steps = 50'000'000;
constexpr std::uint64_t max_memory_bytes = 130'000'000;
constexpr std::size_t max_text_bytes = 4096;
constexpr std::size_t max_line_bytes = 1 << 20;
constexpr std::size_t slot_bytes = 2 * sizeof(void*);  // A vector may be half empty.
constexpr std::size_t table_entry_bytes = 48;

unsigned after(Op first, Op opcode) { return std::to_underlying(opcode) - std::to_underlying(first); }

/// Python's pickle machine, without the two things that make it unsafe: importing and calling.
class PickleMachine {
 public:
  explicit PickleMachine(ByteCursor& input) : input_{input} {}

  Pickle run() && {
    for (std::uint64_t steps = 0; steps < max_steps; ++steps) {
      opcode_position_ = input_.position();
      const auto opcode = static_cast<Op>(input_.number(1));
      if (opcode == Op::stop) {
        pickle_.root = &pop();
        return std::move(pickle_);
      }
      if (!(load_scalar(opcode) || load_container(opcode) || load_object(opcode) || manage(opcode))) {
        fail(fmt::format("the unknown opcode {:#04x}", std::to_underlying(opcode)));
      }
    }
    throw Error{Kind::bad_input, "its pickle runs for over {} steps; save the state dict alone",
                format_count(max_steps)};
  }

 private:
  // clang-format off: one line for each opcode reads as a table.
  bool load_scalar(Op opcode) {
    switch (opcode) {
      case Op::none: push(none_); break;
      case Op::true_value: push_integer(1); break;
      case Op::false_value: push_integer(0); break;
      case Op::int1: push_integer(input_.number(1)); break;
      case Op::int2: push_integer(input_.number(2)); break;
      case Op::int4: push_signed(4); break;
      case Op::long1: push_signed(input_.number(1)); break;
      case Op::long4: push_signed(input_.number(4)); break;
      case Op::int_line: case Op::long_line: push_decimal(line()); break;
      case Op::float8: push_opaque(8); break;
      case Op::string1: case Op::unicode1: push_text(Type::text, input_.number(1)); break;
      case Op::string4: case Op::unicode4: push_text(Type::text, input_.number(4)); break;
      case Op::unicode8: push_text(Type::text, input_.number(8)); break;
      case Op::float_line: case Op::string_line: case Op::unicode_line: push(skipped_line()); break;
      case Op::bytes1: push_opaque(input_.number(1)); break;
      case Op::bytes4: push_opaque(input_.number(4)); break;
      case Op::bytes8: case Op::bytearray8: push_opaque(input_.number(8)); break;
      default: return false;
    }
    return true;
  }

  bool load_container(Op opcode) {
    switch (opcode) {
      case Op::empty_tuple: push(empty_tuple_); break;
      case Op::empty_list: case Op::empty_set: collect(Type::sequence, stack_.size()); break;
      case Op::tuple1: case Op::tuple2: case Op::tuple3: collect(Type::sequence, last(after(Op::tuple1, opcode) + 1)); break;
      case Op::tuple: case Op::list: case Op::frozen_set: collect(Type::sequence, pop_mark()); break;
      case Op::empty_dict: collect(Type::dict, stack_.size()); break;
      case Op::dict: collect(Type::dict, pop_mark()); break;
      case Op::append: extend(Type::sequence, last(1)); break;
      case Op::appends: case Op::add_items: extend(Type::sequence, pop_mark()); break;
      case Op::set_item: extend(Type::dict, last(2)); break;
      case Op::set_items: extend(Type::dict, pop_mark()); break;
      default: return false;
    }
    return true;
  }

  bool load_object(Op opcode) {
    switch (opcode) {
      case Op::global_lines: push(global_from_lines()); break;
      case Op::stack_global: push(global_from_stack()); break;
      case Op::extension1: case Op::extension2: case Op::extension4:
        push(global("copyreg", fmt::format("extension_{}", input_.number(1U << after(Op::extension1, opcode)))));
        break;
      case Op::new_object_keywords: 
        pop();
        reduce();
        break;
      case Op::reduce: case Op::new_object: reduce(); break;
      case Op::instance:
        collect(Type::sequence, pop_mark());
        push(call(global_from_lines(), pop()));
        break;
      case Op::object: 
        collect(Type::sequence, pop_mark() + 1);
        reduce();
        break;
      case Op::build: build(); break;
      case Op::persistent_line: push(persistent(skipped_line())); break;
      case Op::persistent: push(persistent(pop())); break;
      default: return false;
    }
    return true;
  }

  bool manage(Op opcode) {
    switch (opcode) {
      case Op::protocol: if (input_.number(1) > 5) fail("a protocol newer than 5"); break;
      case Op::frame: input_.skip(8); break;
      case Op::mark: push_mark(); break;
      case Op::pop: discard(); break;
      case Op::pop_mark: stack_.resize(pop_mark()); break;
      case Op::duplicate: push(top()); break;
      case Op::put_line: remember(memo_index()); break;
      case Op::put1: remember(input_.number(1)); break;
      case Op::put4: remember(input_.number(4)); break;
      case Op::memoize: remember(remembered_); break;
      case Op::get_line: recall(memo_index()); break;
      case Op::get1: recall(input_.number(1)); break;
      case Op::get4: recall(input_.number(4)); break;
      case Op::next_buffer: case Op::read_only_buffer: fail("an out-of-band buffer");
      default: return false;
    }
    return true;
  }
  // clang-format on

  [[noreturn]] void fail(std::string_view found) const {
    throw Error{Kind::bad_input, "its pickle has {} at byte {}; the file is damaged, so copy or download it again",
                found, opcode_position_};
  }

  void charge(std::size_t bytes) {
    memory_bytes_ += bytes;
    if (memory_bytes_ <= max_memory_bytes) return;
    throw Error{Kind::bad_input, "its pickle describes over {} of Python objects; save the state dict alone",
                format_bytes(max_memory_bytes)};
  }

  PickleValue& make(Type type, std::string text = {}) {
    charge(sizeof(PickleValue) + (text.empty() ? 0 : sizeof(std::string) + text.size()));
    PickleValue& value = pickle_.values.emplace_back(type);
    if (!text.empty()) value.text = pickle_.texts.emplace_back(std::move(text));
    return value;
  }

  void push(PickleValue& value) {
    if (stack_.size() == stack_.capacity()) charge(stack_.size() * slot_bytes);
    stack_.push_back(&value);
  }

  /// Where the last `count` values begin on the stack.
  std::size_t last(std::size_t count) const {
    if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) fail("too few operands");
    return stack_.size() - count;
  }

  PickleValue& top() const { return *stack_[last(1)]; }

  PickleValue& pop() {
    PickleValue& value = top();
    stack_.pop_back();
    return value;
  }

  void push_mark() {
    if (marks_.size() == marks_.capacity()) charge(marks_.size() * slot_bytes);
    marks_.push_back(stack_.size());
  }

  std::size_t pop_mark() {
    if (marks_.empty()) fail("no mark where one is needed");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return mark;
  }

  void discard() {
    if (!marks_.empty() && marks_.back() == stack_.size()) {
      marks_.pop_back();
    } else {
      pop();
    }
  }

  void remember(std::uint64_t index) {
    if (index >= memo_.size()) {
      charge((index + 1 - memo_.size()) * slot_bytes);
      memo_.resize(index + 1);
    }
    if (std::exchange(memo_[index], &top()) == nullptr) ++remembered_;
  }

  void recall(std::uint64_t index) {
    if (index >= memo_.size() || memo_[index] == nullptr) fail("a reference to a value that it never stored");
    push(*memo_[index]);
  }

  std::string line() {
    std::string text;
    for (char next = 0; (next = static_cast<char>(input_.number(1))) != '\n'; text += next) {
      if (text.size() == max_line_bytes) fail("an endless line");
    }
    return text;
  }

  PickleValue& skipped_line() {
    line();
    return opaque_;
  }

  std::uint64_t memo_index() {
    const std::string digits = line();
    std::uint32_t index = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), index).ec != std::errc{}) fail("a bad number");
    return index;
  }

  void push_integer(std::int64_t number) {
    const bool small = number >= 0 && number < std::ssize(small_integers_);
    PickleValue* value = small ? small_integers_[number] : nullptr;
    if (value == nullptr) {
      value = &make(Type::integer);
      value->number = number;
      if (small) small_integers_[number] = value;
    }
    push(*value);
  }

  /// Little-endian two's complement.
  void push_signed(std::uint64_t bytes) {
    if (bytes > 8) {
      push_text(Type::big_integer, bytes);
      return;
    }
    const std::uint64_t unused_bits = (64 - 8 * bytes) % 64;
    push_integer(static_cast<std::int64_t>(input_.number(bytes) << unused_bits) >> unused_bits);
  }

  void push_decimal(std::string digits) {
    std::int64_t number = 0;
    const std::errc error = std::from_chars(digits.data(), digits.data() + digits.size(), number).ec;
    if (error == std::errc::invalid_argument) fail("a bad number");
    if (error == std::errc{}) {
      push_integer(number);
    } else {
      push(make(Type::big_integer, std::move(digits)));
    }
  }

  void push_opaque(std::uint64_t bytes) {
    input_.skip(bytes);
    push(opaque_);
  }

  void push_text(Type type, std::uint64_t bytes) {
    if (bytes > max_text_bytes) {
      push_opaque(bytes);
    } else {
      push(make(type, input_.text(bytes)));
    }
  }

  /// Moves the stack from `first` on into `container`.
  void move_items(std::size_t first, PickleValue& container) {
    if (first > stack_.size()) fail("too few operands");
    if (container.is(Type::dict) && (stack_.size() - first) % 2 != 0) fail("a key without a value");
    charge((stack_.size() - first) * slot_bytes);
    container.items.insert(container.items.end(), stack_.begin() + first, stack_.end());
    stack_.resize(first);
  }

  void collect(Type type, std::size_t first) {
    PickleValue& container = make(type);
    move_items(first, container);
    push(container);
  }

  void extend(Type type, std::size_t first) {
    last(stack_.size() - first + 1);
    PickleValue& container = *stack_[first - 1];
    if (container.is(Type::call)) container.type = type;
    if (!container.is(type) || &container == &empty_tuple_) fail(fmt::format("items for {}", container.description()));
    move_items(first, container);
  }

  PickleValue& global(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > max_text_bytes) fail("an endless name");
    PickleValue& value = make(Type::global, fmt::format("{}.{}", module == "__builtin__" ? "builtins" : module, name));
    if (pickle_.globals.insert(value.text).second) charge(table_entry_bytes);
    return value;
  }

  PickleValue& global_from_lines() {
    const std::string module = line();
    return global(module, line());
  }

  PickleValue& global_from_stack() {
    const PickleValue& name = pop();
    const PickleValue& module = pop();
    if (!name.is(Type::text) || !module.is(Type::text)) fail("a global whose name is not a string");
    return global(module.text, name.text);
  }

  void reduce() {
    const PickleValue& arguments = pop();
    push(call(pop(), arguments));
  }

  /// Records the call. One that makes a plain container becomes that container.
  PickleValue& call(const PickleValue& callable, const PickleValue& arguments) {
    PickleValue& result = make(Type::call);
    result.callable = &callable;
    result.arguments = &arguments;
    const std::string_view name = result.called();
    const bool ordered_dict = name == "collections.OrderedDict";
    if (!ordered_dict && name != "torch.Size" && name != "builtins.set") return result;

    result.type = ordered_dict ? Type::dict : Type::sequence;
    if (arguments.items.empty()) return result;
    const auto& items = arguments.items.front()->items;
    charge(2 * items.size() * slot_bytes);
    if (!ordered_dict) {
      result.items = items;
      return result;
    }
    for (const PickleValue* pair : items) {  // Python 2 passes an OrderedDict's entries to its constructor.
      if (pair->items.size() != 2) fail("a key without a value");
      result.items.insert(result.items.end(), pair->items.begin(), pair->items.end());
    }
    return result;
  }

  void build() {
    const PickleValue& state = pop();
    if (top().callable == nullptr) fail(fmt::format("attributes for {}", top().description()));
    top().state = &state;
  }

  PickleValue& persistent(const PickleValue& id) {
    PickleValue& value = make(Type::persistent);
    value.arguments = &id;
    charge(slot_bytes);
    pickle_.persistent_ids.push_back(&id);
    return value;
  }

  ByteCursor& input_;
  std::uint64_t opcode_position_ = 0;
  std::uint64_t memory_bytes_ = 0;
  Pickle pickle_;
  PickleValue& none_ = make(Type::none);
  PickleValue& opaque_ = make(Type::opaque);
  PickleValue& empty_tuple_ = make(Type::sequence);
  std::array<PickleValue*, 256> small_integers_{};
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::deque<PickleValue*> memo_;  ///< Python numbers its entries in order, so few if any are null.
  std::size_t remembered_ = 0;
};

}  // namespace

Pickle read_pickle(ByteCursor& input) { return PickleMachine{input}.run(); }

}  // namespace slipway
