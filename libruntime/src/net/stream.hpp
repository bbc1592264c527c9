#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <troupe/errors.hpp>

#include "core/codec.hpp"
#include "core/descriptor.hpp"
#include "core/limits.hpp"
#include "core/time.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace troupe::net {

/// A connection failed, or was refused. The text is the bare cause, for the caller to frame.
class link_error : public error {
public:
  explicit link_error(const std::string& cause, bool not_listening = false)
      : error(cause), not_listening(not_listening) {}

  bool not_listening;
};

/// The text of the error when a server has another secret.
constexpr const char* secret_refused = "it refused our secret";
constexpr const char* hung_up = "the other end hung up during the handshake";

/// Ends all waits on the streams that share it, for good. Thread-safe.
class interrupter {
public:
  interrupter();
  void fire() const;

  /// Waits for `events` on `socket`, or for nothing if that is negative. Returns false at the
  /// deadline. Throws `link_error` once fired.
  bool wait(int socket, short events, instant deadline) const;

private:
  descriptor event_;
};

/// A cluster's secret, as the pre-shared key of TLS 1.3. That needs no certificates.
class credentials {
public:
  explicit credentials(std::string_view secret);
  credentials(const credentials&) = delete;
  credentials& operator=(const credentials&) = delete;
  ~credentials();

private:
  friend class stream;
  std::string key_;
  ssl_ctx_st* context_;
};

/// A non-blocking socket, either plain or secured. One thread uses it at a time.
class stream {
public:
  enum class state { open, wants_read, wants_write, closed };
  struct progress {
    std::size_t bytes;
    state now;
  };

  /// How long the calls that wait put up with a silent peer.
  std::chrono::nanoseconds patience = limits::node_silence;

  /// Only the calls that wait need `stop`.
  explicit stream(descriptor socket, std::shared_ptr<const interrupter> stop = nullptr);
  ~stream();

  /// Proves to each end that the other has the secret, and encrypts all that follows.
  void start_tls(const credentials& keys, bool dialled);

  int socket() const { return socket_.get(); }
  bool secured() const { return session_ != nullptr; }

  progress read_some(char* into, std::size_t most);
  progress write_some(std::string_view bytes);

  // These wait, and throw `link_error`.
  /// For a plain socket.
  void await_readable() const { await(state::wants_read, steady_clock::now() + patience); }
  void read(char* into, std::size_t count);
  void write(std::string_view bytes);
  template <class T> void send(const T& record) { send_frame(codec::encode(record)); }
  template <class T> T receive() { return codec::decode<T>(receive_frame()); }

private:
  progress outcome(int result, std::size_t bytes) const;
  void await(state blocked, instant deadline) const;
  void send_frame(const std::string& bytes);
  std::string receive_frame();

  descriptor socket_;
  std::shared_ptr<const interrupter> stop_;
  ssl_st* session_ = nullptr;
};

} // namespace troupe::net
