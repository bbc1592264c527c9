#include "net/stream.hpp"

#include <array>
#include <cerrno>
#include <climits>
#include <tuple>
#include <vector>

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "core/invariant.hpp"

namespace troupe::net {
namespace {

constexpr std::string_view key_identity = "troupe";

const unsigned char* raw(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

SSL_SESSION* session_from_key(SSL* connection) {
  constexpr std::array<unsigned char, 2> aes_128_gcm_sha256{0x13, 0x01};
  const auto& key = *static_cast<std::string*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection)));
  SSL_SESSION* session = SSL_SESSION_new();
  invariant(session != nullptr && SSL_SESSION_set1_master_key(session, raw(key), key.size()) == 1 &&
                SSL_SESSION_set_cipher(
                    session, SSL_CIPHER_find(connection, aes_128_gcm_sha256.data())) == 1 &&
                SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1,
            "OpenSSL accepts a pre-shared key");
  return session;
}

/// OpenSSL's queue of errors belongs to the thread, which may be the user's, and a call's outcome
/// can be told only if the queue was empty. So it is while this lives, and is then put back as it
/// was.
class own_error_queue {
public:
  own_error_queue() {
    for (entry next; next.take();)
      found_.push_back(next);
  }
  own_error_queue(const own_error_queue&) = delete;
  own_error_queue& operator=(const own_error_queue&) = delete;

  ~own_error_queue() {
    if (ERR_peek_error() != 0)
      ERR_clear_error();
    for (const auto& each : found_) {
      ERR_new();
      ERR_set_debug(each.file.c_str(), each.line, each.function.c_str());
      ERR_set_error(ERR_GET_LIB(each.code), ERR_GET_REASON(each.code),
                    each.text.empty() ? nullptr : "%s", each.text.c_str());
    }
  }

private:
  struct entry {
    unsigned long code = 0;
    int line = 0;
    std::string file;
    std::string function;
    std::string text;

    bool take() {
      std::array<const char*, 3> texts{};
      code = ERR_get_error_all(texts.data(), &line, &texts[1], &texts[2], nullptr);
      if (code != 0)
        std::tie(file, function, text) = std::tuple_cat(texts);
      return code != 0;
    }
  };

  std::vector<entry> found_;
};

bool would_block() { return errno == EAGAIN || errno == EINTR; }

/// OpenSSL's socket I/O, but for writes that raise no SIGPIPE.
const BIO_METHOD* quiet_socket() {
  static const BIO_METHOD* const only = [] {
    const BIO_METHOD* usual = BIO_s_socket();
    BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOCKET, "quiet socket");
    BIO_meth_set_create(method, BIO_meth_get_create(usual));
    BIO_meth_set_destroy(method, BIO_meth_get_destroy(usual));
    BIO_meth_set_ctrl(method, BIO_meth_get_ctrl(usual));
    BIO_meth_set_read(method, BIO_meth_get_read(usual));
    BIO_meth_set_write(method, [](BIO* bio, const char* data, int size) {
      const auto sent = ::send(static_cast<int>(BIO_get_fd(bio, nullptr)), data,
                               static_cast<std::size_t>(size), MSG_NOSIGNAL);
      BIO_clear_retry_flags(bio);
      if (sent < 0 && would_block())
        BIO_set_retry_write(bio);
      return static_cast<int>(sent);
    });
    return method;
  }();
  return only;
}

SSL_CTX* new_context() {
  // Threads that have used OpenSSL may still be ending when the process does, and its clean-up at
  // exit would free what they use.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return SSL_CTX_new(TLS_method());
}

std::string handshake_problem() {
  switch (ERR_GET_REASON(ERR_peek_last_error())) {
  case SSL_R_BINDER_DOES_NOT_VERIFY:
    return "it has a different secret";
  case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
  case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
    return secret_refused;
  case 0:
  case SSL_R_UNEXPECTED_EOF_WHILE_READING:
    return hung_up;
  default:
    return "the other end does not speak Troupe's TLS";
  }
}

} // namespace

interrupter::interrupter() : event_(checked(::eventfd(0, EFD_CLOEXEC), "cannot make an eventfd")) {}

void interrupter::fire() const { ::eventfd_write(event_.get(), 1); }

bool interrupter::wait(int socket, short events, instant deadline) const {
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
    std::array<pollfd, 2> watched{{{event_.get(), POLLIN, 0}, {socket, events, 0}}};
    const int ready = ::poll(watched.data(), watched.size(),
                             static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX)));
    if (watched[0].revents != 0)
      throw link_error("shutting down");
    if (ready > 0)
      return true;
    if (left.count() <= 0)
      return false;
  }
}

credentials::credentials(std::string_view secret)
    : key_(SHA256_DIGEST_LENGTH, '\0'), context_(new_context()) {
  if (context_ == nullptr || SSL_CTX_set_min_proto_version(context_, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context_, "TLS_AES_128_GCM_SHA256") != 1) {
    SSL_CTX_free(context_);
    throw error("this system's OpenSSL does not offer TLS 1.3 with AES-128-GCM");
  }
  SHA256(raw(secret), secret.size(), reinterpret_cast<unsigned char*>(key_.data()));
  SSL_CTX_set_app_data(context_, &key_);
  SSL_CTX_set_num_tickets(context_, 0);
  SSL_CTX_set_session_cache_mode(context_, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context_, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_psk_use_session_callback(context_, [](SSL* connection, const EVP_MD*,
                                                    const unsigned char** identity,
                                                    std::size_t* size, SSL_SESSION** session) {
    *identity = raw(key_identity);
    *size = key_identity.size();
    *session = session_from_key(connection);
    return 1;
  });
  SSL_CTX_set_psk_find_session_callback(
      context_, [](SSL* connection, const unsigned char*, std::size_t, SSL_SESSION** session) {
        *session = session_from_key(connection);
        return 1;
      });
}

credentials::~credentials() { SSL_CTX_free(context_); }

stream::stream(descriptor socket, std::shared_ptr<const interrupter> stop)
    : socket_(std::move(socket)), stop_(std::move(stop)) {
  ::fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
}

stream::~stream() { SSL_free(session_); }

void stream::start_tls(const credentials& keys, bool dialled) {
  session_ = SSL_new(keys.context_);
  BIO* bio = BIO_new(quiet_socket());
  invariant(session_ != nullptr && bio != nullptr, "OpenSSL has memory");
  BIO_set_fd(bio, socket(), BIO_NOCLOSE);
  SSL_set_bio(session_, bio, bio);
  // One deadline for all of it, so that a trickle of bytes cannot hold the connection open.
  const auto deadline = steady_clock::now() + patience;
  for (;;) {
    const own_error_queue errors;
    const auto step = outcome(dialled ? SSL_connect(session_) : SSL_accept(session_), 0).now;
    if (step == state::open)
      break;
    if (step == state::closed)
      throw link_error(handshake_problem());
    await(step, deadline);
  }
  // A server may ignore the key and offer a certificate, which would prove nothing.
  if (SSL_session_reused(session_) != 1)
    throw link_error("it did not prove that it has the secret");
}

stream::progress stream::outcome(int result, std::size_t bytes) const {
  if (result == 1)
    return {bytes, state::open};
  const int problem = SSL_get_error(session_, result);
  return {0, problem == SSL_ERROR_WANT_READ    ? state::wants_read
             : problem == SSL_ERROR_WANT_WRITE ? state::wants_write
                                               : state::closed};
}

stream::progress stream::read_some(char* into, std::size_t most) {
  if (secured()) {
    std::size_t bytes = 0;
    const own_error_queue errors;
    const int result = SSL_read_ex(session_, into, most, &bytes);
    return outcome(result, bytes);
  }
  const auto got = ::recv(socket(), into, most, 0);
  if (got > 0)
    return {static_cast<std::size_t>(got), state::open};
  return {0, got < 0 && would_block() ? state::wants_read : state::closed};
}

stream::progress stream::write_some(std::string_view bytes) {
  if (secured()) {
    std::size_t count = 0;
    const own_error_queue errors;
    const int result = SSL_write_ex(session_, bytes.data(), bytes.size(), &count);
    return outcome(result, count);
  }
  const auto sent = ::send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent >= 0)
    return {static_cast<std::size_t>(sent), state::open};
  return {0, would_block() ? state::wants_write : state::closed};
}

void stream::await(state blocked, instant deadline) const {
  if (blocked == state::closed)
    throw link_error("the connection was closed");
  if (!stop_->wait(socket(), blocked == state::wants_read ? POLLIN : POLLOUT, deadline))
    throw link_error(fmt::format("no answer in {:g} s", duration(patience).count()));
}

void stream::read(char* into, std::size_t count) {
  while (count > 0) {
    const auto [bytes, now] = read_some(into, count);
    if (now != state::open)
      await(now, steady_clock::now() + patience);
    into += bytes;
    count -= bytes;
  }
}

void stream::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto [count, now] = write_some(bytes);
    if (now != state::open)
      await(now, steady_clock::now() + patience);
    bytes.remove_prefix(count);
  }
}

void stream::send_frame(const std::string& bytes) {
  const auto size = static_cast<std::uint32_t>(bytes.size());
  write(std::string(reinterpret_cast<const char*>(&size), sizeof size) + bytes);
}

std::string stream::receive_frame() {
  std::uint32_t size = 0;
  read(reinterpret_cast<char*>(&size), sizeof size);
  if (size > limits::message_bytes)
    throw link_error("a message is over the limit of 64 MiB");
  std::string bytes(size, '\0');
  read(bytes.data(), size);
  return bytes;
}

} // namespace troupe::net
