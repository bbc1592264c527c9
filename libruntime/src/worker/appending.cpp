#include "worker/appending.hpp"

#include <array>
#include <atomic>
#include <cstdio>

#include <fcntl.h>

#include "worker/interpose.hpp"

namespace troupe::worker {
namespace {

/// By descriptor. Globals are made first, and so have low ones.
constinit std::array<std::atomic<bool>, 1024> appends{};

std::atomic<bool>* mark_of(int file) {
  const auto place = static_cast<std::size_t>(file);
  return place < appends.size() ? &appends.at(place) : nullptr;
}

void before_seek(int file, off_t offset, int origin) {
  auto* const mark = mark_of(file);
  if (mark != nullptr && *mark && (offset != 0 || origin == SEEK_SET) && mark->exchange(false))
    ::fcntl(file, F_SETFL, ::fcntl(file, F_GETFL) & ~O_APPEND);
}

} // namespace

void append_until_seek(int file) {
  if (auto* const mark = mark_of(file))
    *mark = ::fcntl(file, F_SETFL, ::fcntl(file, F_GETFL) | O_APPEND) == 0;
}

void forget_appending(int file) {
  if (auto* const mark = mark_of(file))
    *mark = false;
}

// They have the C library's names only for the linker, and are weak, as in initialisers.cpp.
extern "C" {

[[gnu::weak]] off_t troupe_lseek(int file, off_t offset, int origin) asm("lseek");
[[gnu::weak]] int troupe_fseek(std::FILE* stream, long offset, int origin) asm("fseek");
[[gnu::weak]] int troupe_fsetpos(std::FILE* stream, const std::fpos_t* place) asm("fsetpos");
[[gnu::weak]] void troupe_rewind(std::FILE* stream) asm("rewind");

off_t troupe_lseek(int file, off_t offset, int origin) {
  before_seek(file, offset, origin);
  return next_function<troupe_lseek>("lseek")(file, offset, origin);
}

int troupe_fseek(std::FILE* stream, long offset, int origin) {
  before_seek(::fileno(stream), offset, origin);
  return next_function<troupe_fseek>("fseek")(stream, offset, origin);
}

int troupe_fsetpos(std::FILE* stream, const std::fpos_t* place) {
  before_seek(::fileno(stream), 0, SEEK_SET);
  return next_function<troupe_fsetpos>("fsetpos")(stream, place);
}

void troupe_rewind(std::FILE* stream) {
  before_seek(::fileno(stream), 0, SEEK_SET);
  next_function<troupe_rewind>("rewind")(stream);
}

// On a 64-bit system these are the same functions.
[[gnu::weak, gnu::alias("lseek")]] decltype(troupe_lseek) troupe_lseek64 asm("lseek64");
[[gnu::weak, gnu::alias("fseek")]] decltype(troupe_fseek) troupe_fseeko asm("fseeko");
[[gnu::weak, gnu::alias("fseek")]] decltype(troupe_fseek) troupe_fseeko64 asm("fseeko64");
[[gnu::weak, gnu::alias("fsetpos")]] decltype(troupe_fsetpos) troupe_fsetpos64 asm("fsetpos64");
}

} // namespace troupe::worker
