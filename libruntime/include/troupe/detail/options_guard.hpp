#pragma once

#include <memory>

namespace troupe::detail {

/// The last field of some options, which makes `co_await submit<f>({.name = text})` safe.
///
/// In an expression with `co_await`, g++ 12 builds each field of a braced temporary apart, copies
/// its bytes into place, and later destroys both. This field is destroyed first. If it finds that
/// it is such a copy, it puts empty options there, so that nothing is freed twice.
template <class Options> class options_guard {
public:
  options_guard() noexcept : home_(this) {}
  options_guard(const options_guard&) noexcept : home_(this) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it takes nothing from the other.
  options_guard& operator=(const options_guard&) noexcept { return *this; }
  ~options_guard() {
    if (home_ != this)
      empty_the_options();
  }

  template <class Archive> void serialize(Archive&) {}

private:
  [[gnu::noinline, gnu::cold]] void empty_the_options() {
    std::construct_at(
        reinterpret_cast<Options*>(reinterpret_cast<char*>(this + 1) - sizeof(Options)));
  }

  const void* volatile home_;
};

} // namespace troupe::detail
