/// Pipelines that prepare input on every node, and hand it to any number of readers.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <troupe/data_options.hpp>
#include <troupe/detail/data_steps.hpp>

namespace troupe::data {

/// A recipe for elements of type `T`. Nothing runs until it is read. It is cheap to copy, never
/// changes, and is not sent to tasks: a task makes its own.
///
/// A step's `Function` is a function, or a lambda without captures. It gets an element, and then a
/// copy of each of `bound`. It may be called on several threads at once, and again after a failure.
/// A count that makes no sense throws `failed`.
template <class T> class dataset {
public:
  using value_type = T;

  explicit dataset(detail::recipe_ptr steps) : steps_(std::move(steps)) {}

  template <auto Function, class... Args> auto map(const Args&... bound) const {
    return through<detail::mapping, Function, T>(detail::step_kind::map, "map", bound...);
  }

  /// Keeps the elements for which `Function` gives true.
  template <auto Function, class... Args> auto filter(const Args&... bound) const {
    return through<detail::filtering, Function, const T&>(detail::step_kind::filter, "filter",
                                                          bound...);
  }

  /// `Function` gives a range, such as a vector, for each element.
  template <auto Function, class... Args> auto flat_map(const Args&... bound) const {
    return through<detail::flattening, Function, T>(detail::step_kind::flat_map, "flat_map",
                                                    bound...);
  }

  /// The last may be short. Under dynamic sharding, so may the last of each split of `lines`, or
  /// after `filter` or `flat_map`.
  dataset<std::vector<T>> batch(std::int64_t size) const {
    return dataset<std::vector<T>>(detail::extend_with<detail::batching<T>>(
        steps_, {.kind = detail::step_kind::batch, .name = "batch", .count = size}));
  }

  /// Draws each element from the next `window`. The order differs with each repetition and epoch.
  /// Under dynamic sharding the window stays within a split, and the splits are shuffled too.
  dataset shuffle(std::int64_t window, std::uint64_t seed = 0) const {
    return dataset(detail::extend_with<detail::shuffling<T>>(
        steps_, {.kind = detail::step_kind::shuffle,
                 .name = "shuffle",
                 .count = window,
                 .index = static_cast<std::int64_t>(seed)}));
  }

  /// Without end, unless it has a count.
  dataset repeat(std::optional<std::int64_t> times = std::nullopt) const {
    return plain({.kind = detail::step_kind::repeat, .name = "repeat", .count = times});
  }

  dataset take(std::int64_t count) const {
    return plain({.kind = detail::step_kind::take, .name = "take", .count = count});
  }

  /// Keeps the elements whose position modulo `shards` is `index`.
  dataset shard(std::int64_t shards, std::int64_t index) const {
    return plain(
        {.kind = detail::step_kind::shard, .name = "shard", .count = shards, .index = index});
  }

  /// The same, with the numbers that `sharding::hint` gives each worker. Otherwise it keeps all.
  dataset shard() const { return plain({.kind = detail::step_kind::shard, .name = "shard"}); }

  /// Pairs of elements at the same position, until either ends.
  template <class Other> dataset<std::pair<T, Other>> zip(const dataset<Other>& other) const {
    return dataset<std::pair<T, Other>>(
        detail::extend(steps_,
                       {.kind = detail::step_kind::zip,
                        .name = "zip",
                        .code = detail::code_for<detail::zipping<T, Other>>::id},
                       other.steps()));
  }

  /// For the runtime.
  const detail::recipe_ptr& steps() const { return steps_; }
  detail::typed_recipe typed() const {
    if constexpr (troupe::detail::check_sendable<T>())
      return {steps_, detail::code_for<detail::packing<T>>::id, troupe::detail::layout_of<T>()};
    else
      return {};
  }

private:
  dataset plain(const detail::new_step& next) const {
    return dataset(detail::extend(steps_, next));
  }

  template <template <auto, class, class...> class Step, auto Function, class Given, class... Args>
  auto through(detail::step_kind kind, const char* name, const Args&... bound) const {
    constexpr bool fits =
        std::is_invocable_v<decltype(Function), Given, const detail::kept<const Args>&...>;
    static_assert(fits, "troupe: a step's function must take an element, and then its bound "
                        "arguments, each by value or const reference");
    if constexpr (fits) {
      using step = Step<Function, T, detail::kept<const Args>...>;
      return dataset<typename step::element>(detail::extend_with<step>(
          steps_, {.kind = kind, .name = name, .function = troupe::detail::label<Function>()},
          bound...));
    } else {
      return *this;
    }
  }

  detail::recipe_ptr steps_;
};

/// The numbers from `first` to before `end`.
inline dataset<std::int64_t> range(std::int64_t first, std::int64_t end,
                                   const source_options& options = {}) {
  return dataset<std::int64_t>(detail::range_of(first, end, options));
}

inline dataset<std::int64_t> range(std::int64_t end) { return range(0, end); }

/// The elements are part of the dataset's definition, which may have 32 MiB.
template <class T>
dataset<T> from_vector(const std::vector<T>& elements, const source_options& options = {}) {
  using step = detail::mapping<&detail::element_at<T>, std::int64_t, std::vector<T>>;
  return dataset<T>(
      detail::extend_with<step>(detail::range_of(0, std::ssize(elements), options),
                                {.kind = detail::step_kind::map, .name = "from_vector"}, elements));
}

/// A source of one's own: any type that can be sent, and has these two const methods.
///
///     std::size_t splits() const;
///     std::vector<T> read(std::size_t split) const;   // or any other range, lazy ones too
template <class Source> auto from_source(const Source& source) {
  using step = detail::flattening<&detail::split_at<Source>, std::int64_t, Source>;
  return dataset<typename step::element>(detail::extend_with<step>(
      detail::range_of(0, static_cast<std::int64_t>(source.splits()), {.split_size = 1}),
      {.kind = detail::step_kind::flat_map,
       .name = "from_source",
       .function = troupe::detail::type_label<Source>()},
      source));
}

/// Paths, folders or globs, in which `**` stands for any number of folders. A relative one starts
/// from this process's present folder. Every node must see the same files at the same paths.
struct files {
  files(const char* pattern) : patterns{pattern} {}
  files(std::string pattern) : patterns{std::move(pattern)} {}
  files(std::vector<std::string> patterns) : patterns(std::move(patterns)) {}
  files(std::initializer_list<std::string> patterns) : patterns(patterns) {}
  template <class Path>
  requires requires(Path path) { path.native(); }
  files(const Path& path) : patterns{path.native()} {}

  std::vector<std::string> patterns;
};

/// The lines of text files, without LF or CRLF, and without a file's UTF-8 byte-order mark.
inline dataset<std::string> lines(files from, const source_options& options = {}) {
  return dataset<std::string>(
      detail::files_of(detail::step_kind::lines, std::move(from.patterns), 1, options));
}

/// Files of records that have `bytes` each.
inline dataset<std::string> records(files from, std::int64_t bytes,
                                    const source_options& options = {}) {
  return dataset<std::string>(
      detail::files_of(detail::step_kind::byte_records, std::move(from.patterns), bytes, options));
}

/// Files of `T`s as they lie in memory.
template <class T> dataset<T> records(files from, const source_options& options = {}) {
  static_assert(std::is_trivially_copyable_v<T>,
                "troupe: a record must be trivially copyable; otherwise read its bytes with "
                "records(files, size), and map them");
  return dataset<T>(
      detail::files_of(detail::step_kind::records, std::move(from.patterns), sizeof(T), options));
}

template <class First, class Second>
auto zip(const dataset<First>& first, const dataset<Second>& second) {
  return first.zip(second);
}

/// An input range of elements, for one thread at a time. It must end before its runtime does.
///
/// Asking for an element throws `task_failed` for an exception in a step, and `failed` for all
/// else. A loop that is left early can be begun again, and goes on with the next element.
template <class T> class reader {
public:
  class iterator {
  public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    explicit iterator(reader& owner) : owner_(&owner) {}

    /// The element may be moved from.
    T& operator*() const {
      if (owner_->fill())
        owner_->state_ = state::handed_out;
      return owner_->current_.value();
    }
    T* operator->() const { return &**this; }
    iterator& operator++() {
      owner_->fill();
      owner_->state_ = state::passed;
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return !owner_->fill(); }

  private:
    reader* owner_ = nullptr;
  };

  explicit reader(std::unique_ptr<detail::inflow> from) : from_(std::move(from)) {}
  reader(reader&&) noexcept = default;
  reader& operator=(reader&& other) noexcept {
    close();
    from_ = std::move(other.from_);
    in_ = other.in_;
    left_ = other.left_;
    current_ = std::move(other.current_);
    state_ = other.state_;
    return *this;
  }
  /// Leaves the elements that it has not handed out to the job's other readers.
  ~reader() { close(); }

  iterator begin() {
    if (state_ == state::handed_out)
      state_ = state::passed;
    return iterator(*this);
  }
  std::default_sentinel_t end() const { return {}; }

  /// Empty at the end.
  std::optional<T> next() {
    begin();
    if (!fill())
      return std::nullopt;
    state_ = state::passed;
    return std::exchange(current_, std::nullopt);
  }

private:
  /// That of `current_`. One that has only been compared with the end is still unread.
  enum class state : std::uint8_t { unread, handed_out, passed };

  bool fill() {
    while (state_ == state::passed && from_) {
      if (left_ > 0) {
        detail::read_over(in_, current_);
        state_ = state::unread;
        --left_;
      } else if (detail::delivery more; from_->next(more)) {
        in_ = detail::reader(more.bytes);
        for (left_ = more.count; more.skip > 0; --more.skip, --left_)
          troupe::detail::read<T>(in_);
      } else {
        close();
        current_.reset();
      }
    }
    return state_ != state::passed;
  }

  void close() noexcept {
    if (const auto open = std::move(from_))
      open->close(left_ + (state_ == state::unread ? 1 : 0));
  }

  std::unique_ptr<detail::inflow> from_;
  detail::reader in_{{}};
  std::uint64_t left_ = 0;
  std::optional<T> current_;
  state state_ = state::passed;
};

/// Has the job's nodes produce the elements, which come in no fixed order. By default each comes
/// exactly once, whatever workers, nodes or head are lost. Throws `failed`, as for a missing file.
template <class T> reader<T> read(const dataset<T>& elements, const read_options& options = {}) {
  return reader<T>(detail::open(elements.typed(), options));
}

/// Produces the elements in order, on the calling thread. It needs no runtime.
template <class T> reader<T> read_here(const dataset<T>& elements, std::uint64_t epoch = 0) {
  return reader<T>(detail::open_here(elements.typed(), epoch));
}

/// Has the cluster keep a dataset, and this executable with it, so that programs which lack its
/// code can read it. Throws `failed` if another dataset has the id.
template <class T> void publish(const dataset<T>& elements, const std::string& id) {
  detail::publish(elements.typed(), id);
}

/// It can be read, but takes no further steps.
template <class T> dataset<T> published(std::string id) {
  return dataset<T>(detail::published_as(std::move(id)));
}

/// Undoes `publish`. Its readers fail.
void withdraw(const std::string& id);

} // namespace troupe::data
