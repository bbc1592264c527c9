#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace troupe {

/// Owns a file descriptor.
class descriptor {
public:
  descriptor() = default;
  explicit descriptor(int number) : number_(number) {}
  descriptor(descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  descriptor& operator=(descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

private:
  int number_ = -1;
};

/// Owns a shared mapping of part of a file.
class mapping {
public:
  /// Throws `error`.
  mapping(int file, std::uint64_t offset, std::size_t size, bool writable);
  /// Maps the whole file, read-only.
  explicit mapping(int file);
  mapping(const mapping&) = delete;
  mapping& operator=(const mapping&) = delete;
  ~mapping();

  char* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_, size_}; }

private:
  char* data_ = nullptr;
  std::size_t size_;
};

/// Throws `error` with "`what`: " and the text for `errno`.
[[noreturn]] void throw_errno(const std::string& what);

/// Owns what a system call returned, or throws as `throw_errno` if it failed.
descriptor checked(int number, const std::string& what);

/// Its end for reading, and its end for writing. Throws as `throw_errno`.
std::pair<descriptor, descriptor> make_pipe(const std::string& what = "cannot make a pipe");

/// Shared memory without a name, so that none can outlive its users. Throws `error`.
descriptor anonymous_file(const char* label, std::uint64_t size);

/// A path by which this user's other processes can open that file, even if it has lost its name.
std::string path_of_descriptor(int file);

/// Opens /dev/null in place of any standard stream that is closed. Otherwise one of our own files
/// would get its number, and be printed into.
void fill_standard_streams();

/// The size that `ulimit -f` allows a file, even one in memory. The kernel kills whoever passes it.
std::uint64_t largest_file();

/// By how much that file could grow, on its disk and within that limit.
std::uint64_t room_beside(int file);

/// Writes everything, or returns false with `errno` set.
bool write_at(int file, std::string_view bytes, std::uint64_t offset);

/// Reads to the end, but no more than `most` bytes. Throws as `throw_errno`.
std::string read_all(int file, std::size_t most, const std::string& what);

/// Has a file's bytes, or a folder's names, reach the disk. Returns false with `errno` set.
bool sync_path(const std::filesystem::path& path);

} // namespace troupe
