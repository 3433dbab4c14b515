#include "web/http_server.h"

// Stopping shuts idle connections down, so they need not wake a hundred times a second to check.
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 500000
#include <httplib.h>
#include <sys/resource.h>

#include <atomic>
#include <list>
#include <mutex>
#include <ranges>
#include <set>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "web/body_allowance.h"

namespace slipway {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_connections = 10'000;
constexpr std::chrono::seconds socket_timeout = 30s;

/// httplib's own pool can leave a connection of a burst queued behind streams that last for minutes.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> serve) override {
    workers_.remove_if([](const Worker& worker) { return worker.done.load(); });
    if (workers_.size() >= max_connections) return false;
    Worker& worker = workers_.emplace_back();
    try {
      worker.thread = std::jthread{[&worker, serve = std::move(serve)] {
        serve();
        worker.done = true;
      }};
    } catch (const std::system_error&) {
      workers_.pop_back();
      return false;
    }
    return true;
  }

  void shutdown() override { workers_.clear(); }

 private:
  struct Worker {
    std::atomic<bool> done{false};
    std::jthread thread;
  };

  std::list<Worker> workers_;
};

/// Reads on past the limit, as far as httplib allows, since a client that is cut off mid-body never sees the error.
std::optional<std::string> read_body(const httplib::ContentReader& reader, BodyAllowance& allowance) {
  std::string body;
  std::size_t size = 0;
  bool is_kept = true;
  const bool whole = reader([&](const char* bytes, std::size_t count) {
    size += count;
    is_kept = is_kept && size <= max_body_bytes && allowance.cover(size);
    if (is_kept) {
      body.append(bytes, count);
    } else {
      std::string{}.swap(body);
      allowance.release();
    }
    return true;
  });
  if (size > max_body_bytes) return std::nullopt;
  if (!is_kept) {
    throw Error{Kind::overloaded, "the bodies of the running requests already take {}; try again shortly",
                format_bytes(BodyAllowance::shared_bytes)};
  }
  if (!whole) throw Error{Kind::bad_input, "the body is cut short or compressed; send all of it, as plain JSON"};
  return body;
}

/// The usual soft limit of 1,024 is there for programs that use select().
void allow_all_open_files() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::vector<std::string> path_segments(std::string_view target) {
  std::vector<std::string> segments;
  for (const auto segment : target.substr(0, target.find('?')) | std::views::split('/') | std::views::drop(1)) {
    segments.push_back(httplib::decode_path_component(std::string{std::string_view{segment}}));
  }
  return segments;
}

void write(HttpResponse response, httplib::Response& out) {
  out.status = response.status;
  if (response.status == 401) out.set_header("WWW-Authenticate", "Bearer");
  if (response.status == 429 || response.status == 503) response.headers.try_emplace("Retry-After", "1");
  for (const auto& [name, value] : response.headers) out.set_header(name, value);
  if (!response.stream) {
    out.set_content(std::move(response.body), response.content_type);
    return;
  }
  out.set_header("Cache-Control", "no-cache");
  out.set_header("X-Accel-Buffering", "no");
  const auto provide = [stream = std::move(response.stream)](std::size_t /*offset*/, httplib::DataSink& sink) {
    stream([&](std::string_view bytes) {
      // httplib takes an empty write for the end of the stream.
      if (!bytes.empty() && !sink.write(bytes.data(), bytes.size())) throw ClientLeft{};
    });
    sink.done();
    return true;
  };
  out.set_chunked_content_provider(response.content_type, provide);
}

}  // namespace

class HttpServer::Core final : httplib::Server {
 public:
  explicit Core(int socket) {
    allow_all_open_files();
    svr_sock_ = socket;
    new_task_queue = [] { return new ThreadPerConnection; };
    set_tcp_nodelay(true);
    set_read_timeout(socket_timeout);
    set_write_timeout(socket_timeout);
    // Longer than clients keep an idle connection, so that they never send on one that is being closed.
    set_keep_alive_timeout(socket_timeout);
    set_keep_alive_max_count(1'000'000);
    add_handlers();
    acceptor_ = std::jthread{[this] { listen_after_bind(); }};
    wait_until_ready();
  }

  ~Core() override { close(); }

  void open(HttpHandler handler) {
    handler_ = std::move(handler);
    phase_ = Phase::serving;
  }

  void wait_for_interrupt() const {
    while (!interrupted()) {
      if (!is_running()) throw Error{Kind::environment, "the server can no longer accept connections"};
      std::this_thread::sleep_for(20ms);
    }
  }

  void drain(std::chrono::seconds grace) {
    phase_ = Phase::draining;
    if (const int running = running_requests_; running > 0) {
      log_info("Stopping: waiting up to {} s for running requests ({})", grace.count(), running);
    }
    wait_for_requests(grace);
    phase_ = Phase::aborting;
    wait_for_requests(1s);
  }

  /// Cuts every connection and waits for its thread.
  void close() {
    if (!acceptor_.joinable()) return;
    phase_ = Phase::aborting;
    stop();
    {
      const std::scoped_lock lock{mutex_};
      for (const int socket : sockets_) ::shutdown(socket, SHUT_RDWR);
    }
    acceptor_.join();
  }

 private:
  enum class Phase { starting, serving, draining, aborting };

  void add_handlers() {
    Post(".*", [this](const httplib::Request& in, httplib::Response& out, const httplib::ContentReader& reader) {
      const auto allowance = std::make_shared<BodyAllowance>(body_bytes_);
      HttpResponse response = answer(in, [&] { return read_body(reader, *allowance); });
      if (response.stream) {
        // A stream runs after this handler has returned.
        response.stream = [allowance, stream = std::move(response.stream)](const auto& send) { stream(send); };
      }
      write(std::move(response), out);
    });
    set_pre_routing_handler([this](const httplib::Request& in, httplib::Response& out) {
      if (in.method == "POST") return HandlerResponse::Unhandled;
      write(answer(in, [] { return std::string{}; }), out);
      return HandlerResponse::Handled;
    });
    // For what httplib refuses by itself, such as a malformed header.
    set_error_handler([](const httplib::Request& /*in*/, httplib::Response& out) {
      if (!out.body.empty()) return HandlerResponse::Unhandled;
      out.headers.erase("Content-Type");
      write(error_response(out.status, httplib::status_message(out.status)), out);
      return HandlerResponse::Handled;
    });
  }

  HttpResponse answer(const httplib::Request& in, std::function<std::optional<std::string>()> read) const {
    const Phase phase = phase_;
    if (phase == Phase::starting) return error_response(503, "the server is starting; try again shortly");
    if (phase != Phase::serving) return error_response(503, "the server is stopping");
    const auto throw_if_abandoned = [this, has_left = in.is_connection_closed] {
      if (phase_ == Phase::aborting) throw Error{Kind::interrupted, "the server stopped before the reply was finished"};
      if (has_left()) throw ClientLeft{};
    };
    const auto header = [&in](const char* name) {
      return in.has_header(name) ? std::optional{in.get_header_value(name)} : std::nullopt;
    };
    return handler_({.method = in.method == "HEAD" ? "GET" : in.method,
                     .path = in.path,
                     .segments = path_segments(in.target),
                     .query = {in.params.begin(), in.params.end()},
                     .authorization = in.get_header_value("Authorization"),
                     .header = header,
                     .read_body = std::move(read),
                     .throw_if_abandoned = throw_if_abandoned});
  }

  /// Replaces httplib's, to know the open sockets and the running requests.
  bool process_and_close_socket(socket_t socket) override {
    {
      const std::scoped_lock lock{mutex_};
      sockets_.insert(socket);
    }
    const time_t timeout_s = socket_timeout.count();
    if (phase_ != Phase::aborting) {
      httplib::detail::process_server_socket(
          svr_sock_, socket, keep_alive_max_count_, timeout_s, timeout_s, 0, timeout_s, 0,
          [this](httplib::Stream& stream, bool is_last, bool& closed) { return exchange(stream, is_last, closed); });
    }
    const std::scoped_lock lock{mutex_};
    sockets_.erase(socket);
    ::close(socket);
    return true;
  }

  /// One request and its response. Returns whether the connection can go on.
  bool exchange(httplib::Stream& stream, bool is_last, bool& closed) {
    bool began = false;
    const auto begin = [&](httplib::Request& request) {
      began = true;
      ++running_requests_;
      // Every body is JSON, whatever the client calls it, and no reply is sent in ranges.
      request.headers.erase("Content-Type");
      request.ranges.clear();
    };
    bool answered = false;
    try {
      answered = process_request(stream, "", 0, "", 0, is_last, closed, begin);
    } catch (const std::exception&) {
      closed = true;  // The headers of a stream are out, so there is no other way to say that it failed.
    }
    if (began) --running_requests_;
    return began && answered;
  }

  void wait_for_requests(std::chrono::seconds limit) const {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (running_requests_ > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(5ms);
  }

  HttpHandler handler_;
  std::atomic<Phase> phase_{Phase::starting};
  std::atomic<int> running_requests_{0};
  std::atomic<std::size_t> body_bytes_{0};
  std::mutex mutex_;
  std::set<int> sockets_;
  std::jthread acceptor_;
};

HttpServer::HttpServer(Listener& listener) : core_{std::make_unique<Core>(listener.release())} {}

HttpServer::~HttpServer() = default;

void HttpServer::run(HttpHandler handler, const std::function<void()>& on_ready, std::chrono::seconds grace) {
  // Taking the core closes it on every way out.
  const std::unique_ptr<Core> core = std::move(core_);
  core->open(std::move(handler));
  on_ready();
  core->wait_for_interrupt();
  core->drain(grace);
}

}  // namespace slipway
