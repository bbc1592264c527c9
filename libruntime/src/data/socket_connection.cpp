#include "data/socket_connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "net/descriptor_passing.hpp"

namespace troupe::data {
namespace {

constexpr std::size_t window_bytes = 2 * limits::chunk_bytes;

struct header_bytes {
  chunk_header about;
  std::uint64_t size;
};

class socket_connection final : public connection {
public:
  explicit socket_connection(std::unique_ptr<net::stream> connected)
      : stream_(std::move(connected)) {
    stream_->patience = limits::connection_silence;
  }

  /// The reader sends the worker shared memory. If it can get none, elements go by the socket.
  void offer_window() {
    descriptor file;
    try {
      file = anonymous_file("troupe-data", window_bytes);
      if (::posix_fallocate(file.get(), 0, window_bytes) == 0)
        window_.emplace(file.get(), 0, window_bytes, false);
    } catch (const error&) {
      window_.reset();
    }
    if (!net::send_descriptor(stream_->socket(), window_ ? file.get() : -1))
      window_.reset();
  }

  chunk exchange(const fetch& wish) override try {
    stream_->send(wish);
    auto [about, size] = stream_->receive<header_bytes>();
    if (size > 2 * limits::element_bytes)
      throw codec::malformed();
    std::string bytes;
    if (window_) {
      bytes.reserve(size);
      while (bytes.append(window_->data(), std::min(size - bytes.size(), window_bytes)).size() <
             size) {
        pass_turn();
        await_turn();
      }
    } else {
      bytes.resize(size);
      stream_->read(bytes.data(), size);
    }
    return {std::move(about), std::make_shared<const std::string>(std::move(bytes))};
  } catch (const codec::malformed& problem) {
    throw net::link_error(problem.what());
  }

  fetch await_fetch() override {
    // A reader may be slow, or at a breakpoint. The worker disconnects those that are gone.
    stream_->patience = std::chrono::years(1);
    if (!stream_->secured() && !std::exchange(greeted_, true))
      accept_window();
    return stream_->receive<fetch>();
  }

  void answer(const chunk& reply) override {
    std::string_view rest = reply.bytes ? std::string_view(*reply.bytes) : "";
    const auto fill_window = [&] { rest.remove_prefix(rest.copy(window_->data(), window_bytes)); };
    if (window_)
      fill_window();
    stream_->send(header_bytes{reply.about, reply.size()});
    if (!window_)
      return stream_->write(rest);
    while (!rest.empty()) {
      await_turn();
      fill_window();
      pass_turn();
    }
  }

  void close() override { ::shutdown(stream_->socket(), SHUT_RDWR); }

private:
  void accept_window() {
    stream_->await_readable();
    if (const auto file = net::receive_descriptor(stream_->socket()))
      window_.emplace(file.get(), 0, window_bytes, true);
  }

  void pass_turn() { stream_->write("."); }
  void await_turn() {
    char sign = 0;
    stream_->read(&sign, 1);
  }

  std::unique_ptr<net::stream> stream_;
  bool greeted_ = false;
  std::optional<mapping> window_;
};

} // namespace

std::unique_ptr<connection> connection_to_worker(std::unique_ptr<net::stream> connected) {
  const bool is_local = !connected->secured();
  auto made = std::make_unique<socket_connection>(std::move(connected));
  if (is_local)
    made->offer_window();
  return made;
}

std::unique_ptr<connection> connection_from_reader(std::unique_ptr<net::stream> connected) {
  return std::make_unique<socket_connection>(std::move(connected));
}

} // namespace troupe::data
