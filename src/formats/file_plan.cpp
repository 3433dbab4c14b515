#include "formats/file_plan.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <exception>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error_context.h"
#include "base/hash.h"
#include "base/interrupt.h"

namespace slipway {
namespace {

// One thread hashes, and far fewer workers than this already outrun it.
constexpr std::size_t max_workers = 32;
constexpr std::size_t chunks_per_worker = 4;
constexpr std::uint64_t write_back_bytes = 4 << 20;

struct Chunk {
  const PlacedTensor* placed = nullptr;
  Rect rect;
  std::vector<std::byte> bytes;
  std::exception_ptr failure;
  std::size_t number = SIZE_MAX;  ///< Its place in the file, once it is filled.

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

enum Consumer : std::uint8_t { writing, hashing };

/// A ring of chunks that workers fill in any order and each consumer takes in file order.
class Window {
 public:
  Window(std::span<const PlacedTensor> tensors, std::size_t size) : left_{tensors}, ring_(size) { skip_finished(); }

  void work() {
    std::unique_lock lock{mutex_};
    while (true) {
      freed_.wait(lock,
                  [&] { return closed_ || left_.empty() || claimed_ - std::ranges::min(passed_) < ring_.size(); });
      if (closed_ || left_.empty()) return;
      const std::size_t number = claimed_;
      Chunk& chunk = claim();
      lock.unlock();
      chunk.fill();
      lock.lock();
      chunk.number = number;
      filled_.notify_all();
    }
  }

  /// The consumer's next chunk, which stays valid until it calls release(). Null after the last, or once closed.
  const Chunk* take(Consumer consumer) {
    std::unique_lock lock{mutex_};
    const std::size_t number = passed_[consumer];
    if (left_.empty() && number == claimed_) return nullptr;
    const Chunk& chunk = ring_[number % ring_.size()];
    filled_.wait(lock, [&] { return closed_ || chunk.number == number; });
    if (closed_) return nullptr;
    if (chunk.failure) std::rethrow_exception(chunk.failure);
    return &chunk;
  }

  void release(Consumer consumer) {
    const std::scoped_lock lock{mutex_};
    const std::size_t slowest = std::ranges::min(passed_);
    ++passed_[consumer];
    // Waking the workers for every free slot would cost the hashing thread, which is the slowest, its core too often.
    const std::size_t passed = std::ranges::min(passed_);
    if (passed > slowest && claimed_ - passed <= ring_.size() / 2) freed_.notify_all();
  }

  bool closed() {
    const std::scoped_lock lock{mutex_};
    return closed_;
  }

  /// Sends away everyone who waits.
  void close() {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
    filled_.notify_all();
    freed_.notify_all();
  }

 private:
  Chunk& claim() {
    Chunk& chunk = ring_[claimed_++ % ring_.size()];
    chunk.placed = &left_.front();
    chunk.rect = chunk.placed->tensor.piece_from(done_values_);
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
  std::array<std::size_t, 2> passed_{};  ///< How many chunks each consumer has released.
  bool closed_ = false;
  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable freed_;
};

/// Gives `append` all of the file's bytes in order, unless the window is closed first.
template <typename Append>
void consume(const FilePlan& plan, Window& window, Consumer consumer, const Append& append) {
  std::uint64_t size = plan.header.size();
  const auto pad_to = [&](std::uint64_t offset) {
    if (offset < size) throw std::logic_error{"the parts of a planned file overlap"};
    if (offset > size) append(std::vector<std::byte>(offset - size));
  };
  append(std::as_bytes(std::span{plan.header}));
  while (const Chunk* chunk = window.take(consumer)) {
    pad_to(chunk->offset());
    append(chunk->bytes);
    size = chunk->offset() + chunk->bytes.size();
    window.release(consumer);
  }
  if (!window.closed()) pad_to(plan.size);
}

/// Keeps the disk busy meanwhile, so that the final sync is short.
void write_chunks(const FilePlan& plan, Window& window, File& out, Progress& progress) {
  std::uint64_t size = 0;
  std::uint64_t handed_to_disk = 0;
  consume(plan, window, writing, [&](std::span<const std::byte> bytes) {
    throw_if_interrupted();
    out.write_at(size, bytes);
    size += bytes.size();
    progress.advance(bytes.size());
    if (size - handed_to_disk >= write_back_bytes) {
      out.start_write_back(handed_to_disk, write_back_bytes);
      handed_to_disk += write_back_bytes;
    }
  });
}

std::string hash_chunks(const FilePlan& plan, Window& window) {
  try {
    Hasher hasher;
    consume(plan, window, hashing, [&](std::span<const std::byte> bytes) { hasher.update(bytes); });
    return hasher.finish();
  } catch (...) {
    window.close();
    throw;
  }
}

}  // namespace

void FilePlan::put_header_first(std::string bytes) {
  header = std::move(bytes);
  for (PlacedTensor& placed : tensors) placed.offset += header.size();
  size += header.size();
}

std::string write_planned_file(const FilePlan& plan, File& out, std::size_t threads, Progress& progress) {
  const std::size_t worker_count = std::clamp<std::size_t>(threads, 1, max_workers);
  Window window{plan.tensors, std::max<std::size_t>(32, worker_count * chunks_per_worker)};
  std::vector<std::jthread> workers(worker_count);
  std::future<std::string> digest;
  // Destroyed first, so that no thread is still waiting when it is joined.
  const std::unique_ptr<Window, decltype([](Window* open) { open->close(); })> closer{&window};

  for (std::jthread& worker : workers) worker = std::jthread{[&] { window.work(); }};
  digest = std::async(std::launch::async, [&] { return hash_chunks(plan, window); });
  write_chunks(plan, window, out, progress);
  return digest.get();
}

}  // namespace slipway
