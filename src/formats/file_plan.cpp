#include "formats/file_plan.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "base/error_context.h"
#include "base/hash.h"
#include "base/interrupt.h"

namespace slipway {
namespace {

// A multiple of every block size, and small enough that a chunk stays in a core's cache from read to encode.
constexpr std::size_t chunk_values = 128 * 1024;
// One thread hashes, and far fewer workers than this already outrun it.
constexpr std::size_t max_workers = 32;
constexpr std::size_t chunks_per_worker = 4;
constexpr std::uint64_t write_back_bytes = 4 << 20;

struct Chunk {
  const PlacedTensor* placed = nullptr;
  Rect rect;
  std::vector<std::byte> bytes;
  std::exception_ptr failure;
  bool ready = false;

  std::uint64_t offset() const {
    const Tensor& tensor = placed->tensor;
    return placed->offset + stored_bytes(tensor.dtype(), rect.row * tensor.columns() + rect.column);
  }

  void fill() {
    try {
      bytes.resize(stored_bytes(placed->tensor.dtype(), rect.values()));
      within(placed->label, [&] { placed->tensor.read(rect, bytes); });
    } catch (...) {
      failure = std::current_exception();
    }
  }
};

/// A ring of chunks that workers fill in any order and one consumer takes in file order.
class Window {
 public:
  Window(std::span<const PlacedTensor> tensors, std::size_t size) : left_{tensors}, ring_(size) { skip_finished(); }

  void work(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    const auto can_go_on = [&] { return left_.empty() || claimed_ - released_ < ring_.size(); };
    while (freed_.wait(lock, stop, can_go_on) && !left_.empty() && !stop.stop_requested()) {
      Chunk& chunk = claim();
      lock.unlock();
      chunk.fill();
      lock.lock();
      chunk.ready = true;
      filled_.notify_one();
    }
  }

  /// The next chunk, which stays valid until release(), or null after the last.
  const Chunk* take() {
    std::unique_lock lock{mutex_};
    if (left_.empty() && released_ == claimed_) return nullptr;
    const Chunk& chunk = ring_[released_ % ring_.size()];
    filled_.wait(lock, [&] { return chunk.ready; });
    if (chunk.failure) std::rethrow_exception(chunk.failure);
    return &chunk;
  }

  void release() {
    const std::scoped_lock lock{mutex_};
    ring_[released_++ % ring_.size()].ready = false;
    freed_.notify_one();
  }

 private:
  /// Whole rows, or part of one row if it is longer than a chunk.
  Chunk& claim() {
    Chunk& chunk = ring_[claimed_++ % ring_.size()];
    chunk.placed = &left_.front();
    const Tensor& tensor = chunk.placed->tensor;
    const std::size_t row = done_values_ / tensor.columns();
    const std::size_t column = done_values_ % tensor.columns();
    chunk.rect = {row, std::clamp<std::size_t>(chunk_values / tensor.columns(), 1, tensor.rows() - row), column,
                  std::min(chunk_values, tensor.columns() - column)};
    done_values_ += chunk.rect.values();
    skip_finished();
    return chunk;
  }

  void skip_finished() {
    for (; !left_.empty() && done_values_ == left_.front().tensor.values(); done_values_ = 0) left_ = left_.subspan(1);
  }

  std::span<const PlacedTensor> left_;
  std::size_t done_values_ = 0;  ///< Of the first tensor left.
  std::vector<Chunk> ring_;
  std::size_t claimed_ = 0;
  std::size_t released_ = 0;
  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable_any freed_;
};

/// Hashes and writes a file from start to end, and keeps the disk busy meanwhile so that the final sync is short.
class Appender {
 public:
  Appender(File& file, Progress& progress) : file_{file}, progress_{progress} {}

  void append(std::span<const std::byte> bytes) {
    hasher_.update(bytes);
    file_.write_at(size_, bytes);
    size_ += bytes.size();
    progress_.advance(bytes.size());
    if (size_ - handed_to_disk_ >= write_back_bytes) {
      file_.start_write_back(handed_to_disk_, write_back_bytes);
      handed_to_disk_ += write_back_bytes;
    }
  }

  void pad_to(std::uint64_t offset) {
    if (offset < size_) throw std::logic_error{"the parts of a planned file overlap"};
    if (offset > size_) append(std::vector<std::byte>(offset - size_));
  }

  std::string digest() { return hasher_.finish(); }

 private:
  File& file_;
  Progress& progress_;
  Hasher hasher_;
  std::uint64_t size_ = 0;
  std::uint64_t handed_to_disk_ = 0;
};

}  // namespace

std::string write_planned_file(const FilePlan& plan, File& out, std::size_t threads, Progress& progress) {
  const std::size_t worker_count = std::clamp<std::size_t>(threads, 1, max_workers);
  Window window{plan.tensors, std::max<std::size_t>(32, worker_count * chunks_per_worker)};
  std::vector<std::jthread> workers(worker_count);
  for (std::jthread& worker : workers) worker = std::jthread{[&](const std::stop_token& stop) { window.work(stop); }};

  Appender appender{out, progress};
  appender.append(std::as_bytes(std::span{plan.header}));
  while (const Chunk* chunk = window.take()) {
    throw_if_interrupted();
    appender.pad_to(chunk->offset());
    appender.append(chunk->bytes);
    window.release();
  }
  appender.pad_to(plan.size);
  return appender.digest();
}

}  // namespace slipway
