#include "base/program_call.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/error.h"

namespace slipway {
namespace {

/// Unlike a pipe it never fills, and a daemon that the program leaves behind cannot hold it open against us.
Descriptor memory_stream(std::string_view content = {}) {
#ifdef __linux__
  Descriptor file{::memfd_create("stream", MFD_CLOEXEC)};
#else
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> nameless{std::tmpfile(), std::fclose};
  Descriptor file{nameless ? ::fcntl(::fileno(nameless.get()), F_DUPFD_CLOEXEC, 0) : -1};
#endif
  if (file.get() < 0) throw file_error(errno, "create", "a program's stream");
  for (std::size_t done = 0; done < content.size();) {
    const ssize_t count = ::pwrite(file.get(), content.data() + done, content.size() - done, static_cast<off_t>(done));
    if (count < 0) throw file_error(errno, "write", "a program's input");
    done += count;
  }
  return file;
}

std::string stream_content(const Descriptor& file) {
  std::string content;
  std::array<char, 16384> buffer{};
  for (;;) {
    const ssize_t count = ::pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(content.size()));
    if (count < 0) throw file_error(errno, "read", "a program's output");
    if (count == 0) return content;
    content.append(buffer.data(), count);
  }
}

}  // namespace

std::optional<ProgramResult> call_program(const ProgramCall& call) {
  const std::array<Descriptor, 3> streams{memory_stream(call.input), memory_stream(), memory_stream()};
  std::optional<Subprocess> process;
  try {
    process.emplace(call.command, call.variables, streams, call.ending_signal);
  } catch (const Error& error) {
    if (error.kind() == Kind::not_found) return std::nullopt;
    throw;
  }
  std::optional<ProcessEnd> end;
  try {
    while (!(end = process->wait(0.01))) {
      if (call.while_waiting) call.while_waiting();
    }
  } catch (...) {
    process->signal_group(call.ending_signal);
    throw;
  }
  return ProgramResult{end->status == 0 && end->signal == 0, stream_content(streams[1]), stream_content(streams[2])};
}

}  // namespace slipway
