#include "data/files.hpp"

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/descriptor.hpp"
#include "core/text.hpp"
#include "data/glob.hpp"

namespace troupe::data {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

descriptor open_file(const std::string& path) {
  descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file)
    refuse_file(path);
  return file;
}

listed_file examine(const step& source, const std::string& path) {
  const auto file = open_file(path);
  struct stat about {};
  if (::fstat(file.get(), &about) != 0)
    refuse_file(path);
  if (!S_ISREG(about.st_mode))
    refuse(code::invalid_argument, "{} is not a regular file", quoted_text(path));
  const auto size = static_cast<std::uint64_t>(about.st_size);
  if (const auto record = source.count.value_or(1); size % record != 0)
    refuse(code::invalid_argument, "{} has {} bytes, which is no whole number of {}-byte records",
           quoted_text(path), size, record);
  if (source.kind == step_kind::lines) {
    const auto start = read_all(file.get(), 2, "cannot read " + quoted_text(path));
    if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
      refuse(code::invalid_argument, "{} is UTF-16; save it as UTF-8", quoted_text(path));
    if (start.starts_with("\x1f\x8b"))
      refuse(code::invalid_argument, "{} is compressed with gzip; unpack it", quoted_text(path));
  }
  return {path, size};
}

/// Reads a run of bytes that may span files, and past it where a line does.
class file_cursor : public detail::cursor {
public:
  file_cursor(const step& source, std::uint64_t from, std::uint64_t to)
      : source(source), from_(from), to_(to) {}

protected:
  /// Goes on to the next file that has bytes in the run. False if there is none.
  bool open_next() {
    while (next_file_ < source.files.size() && passed_ < to_) {
      file = &source.files[next_file_++];
      const auto start = std::exchange(passed_, passed_ + file->size);
      if (passed_ <= from_ || file->size == 0)
        continue;
      open_ = open_file(file->path);
      at = std::max(from_, start) - start;
      end = std::min(to_, passed_) - start;
      buffered = {};
      return true;
    }
    return false;
  }

  /// Has `buffered` hold the bytes from `at` on. False at the end of the file, as it was listed.
  bool fill() {
    if (!buffered.empty() || at == file->size)
      return !buffered.empty();
    constexpr std::uint64_t least = 4 * limits::kib;
    constexpr std::uint64_t most = 128 * limits::kib;
    const auto wanted = std::min({at < end ? end - at + least : most, most, file->size - at});
    buffer_.resize(std::max<std::size_t>(buffer_.size(), wanted));
    ssize_t got = 0;
    while ((got = ::pread(open_.get(), buffer_.data(), wanted, static_cast<off_t>(at))) < 0)
      if (errno != EINTR)
        refuse_file(file->path);
    if (got == 0)
      refuse(code::data_loss, "{} had {} bytes when the dataset was first read, and now has fewer",
             quoted_text(file->path), file->size);
    buffered = {buffer_.data(), static_cast<std::size_t>(got)};
    return true;
  }

  std::string_view take(std::size_t most) {
    const auto taken = buffered.substr(0, most);
    buffered.remove_prefix(taken.size());
    at += taken.size();
    return taken;
  }

  const step& source;
  const listed_file* file = nullptr;
  /// Within that file.
  std::uint64_t at = 0;
  std::uint64_t end = 0;
  std::string_view buffered;

private:
  std::uint64_t from_;
  std::uint64_t to_;
  std::size_t next_file_ = 0;
  std::uint64_t passed_ = 0;
  descriptor open_;
  std::string buffer_;
};

class line_cursor final : public file_cursor {
public:
  using file_cursor::file_cursor;

  bool next(void* into) override {
    for (auto& line = *static_cast<std::string*>(into);;) {
      while (at >= end) {
        if (!open_next())
          return false;
        find_start();
      }
      const bool is_first = at == 0;
      const bool is_whole = read_line(line);
      if (is_first && line.starts_with(byte_order_mark))
        line.erase(0, byte_order_mark.size());
      if (is_whole && line.ends_with('\r'))
        line.pop_back();
      if (is_whole || !line.empty())
        return true;
    }
  }

private:
  /// It looks no further than `end`, so a huge line is read about twice however many splits it
  /// spans.
  void find_start() {
    if (at == 0)
      return;
    for (--at; at < end && fill(); take(buffered.size()))
      if (const auto found = buffered.find('\n'); found != std::string_view::npos)
        return void(take(found + 1));
  }

  /// False if the file ends without a newline.
  bool read_line(std::string& line) {
    for (line.clear(); fill();) {
      const auto found = buffered.find('\n');
      line.append(take(found));
      if (found != std::string_view::npos) {
        take(1);
        return true;
      }
      if (line.size() > limits::element_bytes)
        refuse(code::invalid_argument, "{} has a line over the limit of {}",
               quoted_text(file->path), format_size(limits::element_bytes));
    }
    return false;
  }
};

class record_cursor final : public file_cursor {
public:
  using file_cursor::file_cursor;

  bool next(void* into) override {
    if (at >= end && !open_next())
      return false;
    auto left = source.count.value_or(1);
    auto* target = static_cast<char*>(into);
    if (source.kind == step_kind::byte_records) {
      static_cast<std::string*>(into)->resize(left);
      target = static_cast<std::string*>(into)->data();
    }
    while (left > 0 && fill()) {
      const auto part = take(left);
      target += part.copy(target, part.size());
      left -= part.size();
    }
    return true;
  }
};

} // namespace

std::vector<listed_file> list_files(const step& source) {
  std::vector<listed_file> all;
  for (const auto& pattern : source.patterns)
    for (const auto& path : matches_of(pattern))
      all.push_back(examine(source, path));
  return all;
}

detail::cursor_ptr open_files(const step& source, std::uint64_t from, std::uint64_t to) {
  if (source.kind == step_kind::lines)
    return std::make_unique<line_cursor>(source, from, to);
  return std::make_unique<record_cursor>(source, from, to);
}

} // namespace troupe::data
