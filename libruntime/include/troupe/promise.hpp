#pragma once

#include <concepts>
#include <exception>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include <troupe/ref.hpp>

namespace troupe {

/// A ref that any holder of this may set, later. A task or method that returns one gives its caller
/// that ref.
///
/// Copies are the same promise, are thread-safe, and may sit inside arguments and actor state. The
/// first setting wins. If the last copy goes before any, the ref gets `broken_promise`.
template <class T = void> class promise {
public:
  using value_type = T;

  /// A new one, which needs a runtime.
  promise() : promise(detail::new_promise()) {}

  troupe::ref<T> ref() const { return result_; }

  template <class Given = T>
  requires(!std::is_void_v<T>) void set_value(Given&& value) const {
    constexpr bool fits =
        std::is_same_v<std::remove_cvref_t<Given>, T> || std::is_convertible_v<Given, T>;
    static_assert(fits, "troupe: the value does not convert to the promise's type");
    if constexpr (fits && detail::check_sendable<T>()) {
      const auto& form = detail::convert<T>(std::forward<Given>(value));
      detail::writer out;
      detail::write(out, form);
      detail::fulfil(detail::access::target(result_), out);
    }
  }
  void set_value() const requires std::is_void_v<T> {
    detail::writer nothing;
    detail::fulfil(detail::access::target(result_), nothing);
  }

  /// The ref throws it as if a task had.
  void set_error(const std::exception_ptr& problem) const {
    detail::reject(detail::access::target(result_), problem);
  }
  template <std::derived_from<std::exception> Error> void set_error(const Error& problem) const {
    set_error(typeid(problem) == typeid(Error) ? std::make_exception_ptr(problem)
                                               : detail::unsliced(problem));
  }
  void set_error(const std::string& text) const { set_error(std::runtime_error(text)); }

  /// That of its ref.
  object_id id() const { return result_.id(); }
  friend bool operator==(const promise& a, const promise& b) { return a.id() == b.id(); }
  friend auto operator<=>(const promise& a, const promise& b) { return a.id() <=> b.id(); }

  template <class Archive> void serialize(Archive& ar) { ar(key_, result_); }

private:
  explicit promise(detail::keyed made)
      : key_(std::move(made.key)), result_(std::move(made.target)) {}

  troupe::ref<void> key_;
  troupe::ref<T> result_;
};

} // namespace troupe
