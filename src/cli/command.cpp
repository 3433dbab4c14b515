#include "cli/command.h"

#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/thread_pool.h"

namespace slipway {

void Command::add(std::string name, Variable variable, std::string help, std::size_t lowest, std::size_t highest) {
  parameters_.push_back({std::move(name), variable, std::move(help), lowest, highest});
}

void Command::add_json(bool& json) { add("--json", &json, "Print one JSON document"); }

void Command::add_threads(std::size_t& threads) {
  threads = available_cores();
  add("--threads N", &threads, "Threads to compute with", 1, 1024);
}

void print_text(std::string_view text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  // A reader such as `head` may have seen all that it wants.
  if (!written && errno != EPIPE) throw file_error(errno, "write", "standard output");
}

void print_json(const Json& document) { print_text(dump_json(document, 2) + '\n'); }

}  // namespace slipway
