#include "fuzz/harness.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/time.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "base/error.h"

namespace slipway::fuzz {
namespace {

/// Of CPU time, so that a busy machine makes no finding. Instrumented code is some 30 times slower than the program.
constexpr time_t max_input_s = 120;

class StrictFile final : public ByteSource {
 public:
  explicit StrictFile(std::string_view content) : content_{content} {}

  std::string name() const override { return "input"; }
  std::uint64_t size() const override { return content_.size(); }

  void read_at(std::uint64_t offset, std::span<std::byte> out) const override {
    require(offset <= size() && out.size() <= size() - offset, "a parser reads only inside its file");
    content_.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  }

 private:
  std::string content_;
};

std::vector<std::byte> bytes_of(const Tensor& tensor, const Rect& rect) {
  std::vector<std::byte> bytes(stored_bytes(tensor.dtype(), rect.values()));
  tensor.read(rect, bytes);
  return bytes;
}

void limit_cpu_time() {
  std::signal(SIGVTALRM, [](int /*signal*/) { std::abort(); });
  const itimerval timer{.it_value = {.tv_sec = max_input_s}};
  ::setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

void require(bool holds, std::string_view promise) {
  if (holds) return;
  __sanitizer_report_error_summary(fmt::format("BROKEN: {}", promise).c_str());
  std::abort();
}

bool accepts(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    require(error.kind() == Kind::bad_input, fmt::format("a damaged file is bad input ({})", error.what()));
    return false;
  } catch (const std::exception& error) {
    require(false, fmt::format("every failure is an Error ({})", error.what()));
  }
  return true;
}

SharedBytes strict_file(std::string_view content) { return std::make_shared<StrictFile>(content); }

void read_corners(std::span<const NamedTensor> tensors) {
  for (const NamedTensor& named : tensors.first(std::min<std::size_t>(tensors.size(), 64))) {
    const Tensor& tensor = named.tensor;
    if (tensor.values() == 0) continue;
    const std::size_t block = info(tensor.dtype()).block_values;
    const std::size_t rows = std::min<std::size_t>(tensor.rows(), 5);
    const std::size_t columns = std::min(tensor.columns(), std::max<std::size_t>(block, 32));
    bytes_of(tensor, {0, rows, 0, columns});
    const auto corner = bytes_of(tensor, {tensor.rows() - rows, rows, tensor.columns() - columns, columns});
    const auto last = bytes_of(tensor, {tensor.rows() - 1, 1, tensor.columns() - block, block});
    require(std::ranges::equal(std::span{corner}.last(last.size()), last), "a value is the same in any rectangle");
  }
}

SideFiles files_in(std::string_view input, std::string_view first_name) {
  constexpr std::string_view mark = "\n==> ";
  const auto take_until = [&](std::string_view end) {
    const std::string_view taken = input.substr(0, input.find(end));
    input.remove_prefix(std::min(input.size(), taken.size() + end.size()));
    return taken;
  };
  SideFiles files{{std::string{first_name}, strict_file(take_until(mark))}};
  while (!input.empty()) {
    const std::string name{take_until("\n")};
    files[name] = strict_file(take_until(mark));
  }
  return files;
}

}  // namespace slipway::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  slipway::fuzz::limit_cpu_time();
  slipway::fuzz::accepts([&] { slipway::fuzz::run({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
