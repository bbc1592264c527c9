/// The steps of a pipeline that must know their elements' types.
#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <troupe/detail/construct.hpp>
#include <troupe/detail/data_bridge.hpp>

namespace troupe::data::detail {

using troupe::detail::owning;

template <class T> using kept = owning<std::decay_t<T>>;

/// Naming `id` registers it before `main`, as for a task. Other executables know it by this
/// template's mangled name.
template <class Cursor, class... Bound> class code_for final : public step_code {
public:
  cursor_ptr open(opening from) const override {
    return std::make_unique<Cursor>(std::move(from), bound_);
  }

  static std::unique_ptr<step_code> load(reader& in) {
    auto made = std::make_unique<code_for>();
    troupe::detail::read_into(in, made->bound_);
    return made;
  }

  static inline const code_id id =
      register_code(typeid(code_for), troupe::detail::layout_of<std::tuple<Bound...>>(), &load);

private:
  std::tuple<Bound...> bound_;
};

/// Has `Function` called with each element, and the bound arguments.
template <auto Function, class In, class... Bound> class calling : public cursor {
public:
  using result = std::remove_cvref_t<std::invoke_result_t<decltype(Function), In, const Bound&...>>;

  calling(opening from, const std::tuple<Bound...>& bound)
      : input(std::move(from.input)), bound_(bound) {}

protected:
  template <class Element> decltype(auto) call(Element&& element) const {
    return std::apply(
        [&](const Bound&... more) -> decltype(auto) {
          return std::invoke(Function, std::forward<Element>(element), more...);
        },
        bound_);
  }

  cursor_ptr input;
  In current{};

private:
  const std::tuple<Bound...>& bound_;
};

template <class Out, class Given> void assign(void* into, Given&& given) {
  troupe::detail::require_whole(given);
  if constexpr (std::is_assignable_v<Out&, Given>)
    *static_cast<Out*>(into) = std::forward<Given>(given);
  else
    static_cast<Out*>(into)->assign(given.begin(), given.end());
}

/// Most of a line's cost is its allocation, so a string's buffer is reused for the next element. A
/// large buffer is freed, or each place in a batch would end up as large as the longest line.
inline std::string& reusable(std::string& spent) {
  if (spent.capacity() > 4096)
    std::string().swap(spent);
  return spent;
}

/// Reads an element in place of the last.
template <class T> void read_over(reader& in, std::optional<T>& last) {
  if constexpr (std::is_same_v<T, std::string>) {
    troupe::detail::read_into(in, reusable(last ? *last : last.emplace()));
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    auto& batch = last ? *last : last.emplace();
    const auto count = in.number<std::uint64_t>();
    in.expect(count);
    batch.resize(count);
    for (auto& each : batch)
      troupe::detail::read_into(in, reusable(each));
  } else {
    last.reset();
    last.emplace(troupe::detail::read<T>(in));
  }
}

template <auto Function, class In, class... Bound>
class mapping final : public calling<Function, In, Bound...> {
public:
  using calling<Function, In, Bound...>::calling;
  using element = owning<typename mapping::result>;

  bool next(void* into) override {
    if constexpr (std::is_same_v<In, std::string> && std::is_same_v<element, std::string>)
      this->current.swap(reusable(*static_cast<std::string*>(into)));
    if (!this->input->next(&this->current))
      return false;
    detail::assign<element>(into, this->call(std::move(this->current)));
    return true;
  }
};

template <auto Function, class In, class... Bound>
class filtering final : public calling<Function, In, Bound...> {
public:
  using calling<Function, In, Bound...>::calling;
  using element = In;

  bool next(void* into) override {
    while (this->input->next(into))
      if (this->call(*static_cast<const In*>(into)))
        return true;
    return false;
  }
};

template <auto Function, class In, class... Bound>
class flattening final : public calling<Function, In, Bound...> {
  using many = typename flattening::calling::result;
  using iterator = decltype(std::ranges::begin(std::declval<many&>()));

public:
  using calling<Function, In, Bound...>::calling;
  using element = owning<std::iter_value_t<iterator>>;

  bool next(void* into) override {
    if (at_)
      ++*at_;
    while (!at_ || *at_ == std::ranges::end(*many_)) {
      at_.reset();
      if (!this->input->next(&this->current))
        return false;
      at_.emplace(std::ranges::begin(many_.emplace(this->call(std::move(this->current)))));
    }
    // A view's elements are another's, and must stay as they are.
    if constexpr (troupe::is_container<many>)
      detail::assign<element>(into, std::move(**at_));
    else
      detail::assign<element>(into, **at_);
    return true;
  }

private:
  std::optional<many> many_;
  std::optional<iterator> at_;
};

/// For the steps that have no arguments of a user's.
class plain_step : public cursor {
public:
  plain_step(opening from, const std::tuple<>&) : from(std::move(from)) {}

protected:
  /// May be called after the end.
  bool pull(void* into) { return !(ended_ = ended_ || !from.input->next(into)); }

  opening from;

private:
  bool ended_ = false;
};

template <class T> class batching final : public plain_step {
public:
  using plain_step::plain_step;

  bool next(void* into) override {
    auto& batch = *static_cast<std::vector<T>*>(into);
    std::size_t filled = 0;
    if constexpr (std::is_same_v<T, std::string>)
      while (filled < std::min(batch.size(), from.count) && pull(&reusable(batch[filled])))
        ++filled;
    batch.resize(filled);
    batch.reserve(std::min<std::uint64_t>(from.count, 4096));
    while (batch.size() < from.count && pull(&current_))
      batch.push_back(std::move(current_));
    return !batch.empty();
  }

private:
  T current_{};
};

template <class T> class shuffling final : public plain_step {
public:
  using plain_step::plain_step;

  bool next(void* into) override {
    for (slot more; window_.size() < from.count && pull(&more.element);)
      window_.push_back(std::exchange(more, {}));
    if (window_.empty())
      return false;
    std::swap(window_[draw(from.seed, window_.size())], window_.back());
    *static_cast<T*>(into) = std::move(window_.back().element);
    window_.pop_back();
    return true;
  }

private:
  /// So that a bool is an object too.
  struct slot {
    T element{};
  };
  std::vector<slot> window_;
};

template <class First, class Second> class zipping final : public plain_step {
public:
  using plain_step::plain_step;

  bool next(void* into) override {
    auto& both = *static_cast<std::pair<First, Second>*>(into);
    return pull(&both.first) && from.other->next(&both.second);
  }
};

template <class T> class packing final : public plain_step {
public:
  using plain_step::plain_step;

  bool next(void* into) override {
    if (!pull(&current_))
      return false;
    troupe::detail::write(*static_cast<writer*>(into), current_);
    return true;
  }

private:
  T current_{};
};

template <class T> T element_at(std::int64_t index, const std::vector<T>& all) {
  return all[static_cast<std::size_t>(index)];
}

template <class Source> auto split_at(std::int64_t index, const Source& source) {
  return source.read(static_cast<std::size_t>(index));
}

template <class Cursor, class... Args>
recipe_ptr extend_with(const recipe_ptr& input, new_step next, const Args&... bound) {
  if constexpr ((troupe::detail::check_sendable<kept<const Args>>() && ...)) {
    writer arguments;
    arguments.borrows = false;
    (troupe::detail::write(arguments, troupe::detail::convert<kept<const Args>>(bound)), ...);
    next.code = code_for<Cursor, kept<const Args>...>::id;
    next.arguments = &arguments;
    return extend(input, next);
  } else {
    return input;
  }
}

} // namespace troupe::data::detail
