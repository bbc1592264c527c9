#include "config/secret.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <mutex>

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/descriptor.hpp"
#include "core/ids.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace troupe::config {
namespace {

constexpr std::string_view format_name = "troupe-secret-";
constexpr std::string_view current_format = "troupe-secret-1 ";
constexpr std::size_t shortest_secret = 16;
constexpr std::size_t key_digits = 64;

/// Put in place whole by `link` or `rename`, so that nobody sees a part. False if `link` finds one.
bool write_secret(const cluster& all, const std::string& secret,
                  int (*place)(const char*, const char*)) {
  const auto& path = all.secret_file;
  const auto trouble = "cannot write the cluster's secret to " + printable(path.string());
  std::error_code problem;
  std::filesystem::create_directories(path.parent_path(), problem);
  if (problem)
    throw error(trouble + ": " + problem.message());
  const auto draft = path.parent_path() / ("secret." + to_string(random_id()));
  const auto file =
      checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), trouble);
  const bool made = write_at(file.get(), std::string(current_format) + secret + '\n', 0) &&
                    ::fsync(file.get()) == 0 && place(draft.c_str(), path.c_str()) == 0;
  const int cause = errno;
  ::unlink(draft.c_str());
  if (!made && cause != EEXIST)
    throw error(trouble + ": " + errno_text(cause));
  sync_path(path.parent_path());
  return made;
}

/// Whoever records a handshake can try passphrases against it at leisure, so each try is made dear.
/// The salt is fixed, as every host must come to the same key from the text alone.
std::string stretched(const std::string& passphrase) {
  constexpr std::string_view salt = "troupe passphrase";
  constexpr std::uint64_t cost = 1U << 15U;
  constexpr std::uint64_t block = 8;
  static std::mutex mutex;
  static std::pair<std::string, std::string> last;
  const std::lock_guard lock(mutex);
  if (last.first == passphrase)
    return last.second;
  std::array<unsigned char, key_digits / 2> key{};
  if (EVP_PBE_scrypt(passphrase.data(), passphrase.size(),
                     reinterpret_cast<const unsigned char*>(salt.data()), salt.size(), cost, block,
                     1, 64 * limits::mib, key.data(), key.size()) != 1)
    throw error("cannot make a key of the secret, which takes 32 MiB of memory for a passphrase");
  last = {passphrase, fmt::format("{:02x}", fmt::join(key, ""))};
  return last.second;
}

} // namespace

bool has_secret(const cluster& all) {
  std::error_code ignored;
  return !all.secret.empty() || std::filesystem::exists(all.secret_file, ignored);
}

bool make_secret(const cluster& all) {
  return !has_secret(all) && write_secret(all, random_secret(), ::link);
}

void install_secret(const cluster& all, const std::string& secret) {
  write_secret(all, secret, ::rename);
}

std::string load_secret(const cluster& all) {
  if (!all.secret.empty())
    return all.secret;
  if (all.secret_file.empty())
    throw error("the secret of " + describe_head(all) +
                " is needed; set TROUPE_SECRET_FILE to a copy of its file, or TROUPE_SECRET to "
                "that file's text");
  const auto shown = printable(all.secret_file.string());
  const auto trouble = "cannot read the cluster's secret " + shown;
  const int file = ::open(all.secret_file.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0 && errno == ENOENT && !all.file.empty())
    throw error("cluster " + all.name + " has no secret at " + shown +
                "; run `troupe up` or `troupe init`, or copy the file from a node");
  return parse_secret(read_all(checked(file, trouble).get(), 4096, trouble), shown);
}

std::string parse_secret(std::string text, const std::string& shown) {
  if (constexpr std::string_view order_mark = "\xef\xbb\xbf"; text.starts_with(order_mark))
    text.erase(0, order_mark.size());
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  if (text.starts_with(current_format))
    text.erase(0, current_format.size());
  else if (text.starts_with(format_name))
    throw error("the secret " + shown + " is damaged, or was written by a newer Troupe");
  if (text.size() < shortest_secret)
    throw error("the secret " + shown + " is too short; remove it and run `troupe init`");
  const bool is_key =
      text.size() == key_digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_key ? text : stretched(text);
}

} // namespace troupe::config
