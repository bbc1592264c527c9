/// Archives for types that were written for cereal. Their members come back through Troupe's own
/// rules, so containers, aggregates and refs need no cereal header.
///
/// They choose and call a type's functions themselves. Cereal's way writes to a table of versions
/// that all threads share, and takes an inherited function for the type's own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <typeindex>
#include <utility>
#include <vector>

#include <cereal/cereal.hpp>

#include <troupe/detail/buffer.hpp>
#include <troupe/detail/serializers.hpp>
#include <troupe/detail/shape.hpp>

namespace troupe::detail {

/// What CEREAL_CLASS_VERSION has said, in whichever file.
template <class T> std::uint32_t version_of() {
  static const std::uint32_t version = [] {
    using cereal::detail::StaticObject;
    [[maybe_unused]] const auto lock = StaticObject<cereal::detail::Versions>::lock();
    const auto& all = StaticObject<cereal::detail::Versions>::getInstance().mapping;
    const auto found = all.find(std::type_index(typeid(T)).hash_code());
    return found != all.end() ? found->second : cereal::detail::Version<T>::version;
  }();
  return version;
}

/// What is alike in saving and loading.
template <class Archive> class archive_base {
public:
  template <class... Ts> Archive& operator()(Ts&&... values) {
    (part(values), ...);
    return self();
  }
  template <class T> Archive& operator&(T&& value) { return (*this)(value); }

  void serializeDeferments() {
    for (std::size_t i = 0; i < deferred_.size(); ++i)
      std::exchange(deferred_[i], nullptr)();
    deferred_.clear();
  }

  /// Calls the function of a value that is not a base of the present one.
  template <class T> void run_whole(T& value) {
    auto outer = std::exchange(virtual_bases_, {});
    self().run(value);
    virtual_bases_ = std::move(outer);
  }

protected:
  /// A type's version comes before the first of its values. `first` writes or reads it.
  template <class T, class First> std::uint32_t version_for(First first) {
    for (const auto& [type, version] : versions_)
      if (*type == typeid(T))
        return version;
    return versions_.emplace_back(&typeid(T), first()).second;
  }

private:
  Archive& self() { return static_cast<Archive&>(*this); }

  template <class T> void part(T& value) {
    if constexpr (requires { this->unwrap(value); })
      unwrap(value);
    else
      self().member(value);
  }

  template <class T> void unwrap(const cereal::NameValuePair<T>& named) {
    part(const_cast<cereal::NameValuePair<T>&>(named).value);
  }
  template <class T> void unwrap(const cereal::SizeTag<T>& tag) {
    part(const_cast<cereal::SizeTag<T>&>(tag).size);
  }
  template <class T> void unwrap(const cereal::DeferredData<T>& later) {
    deferred_.emplace_back([this, later]() mutable { part(later.value); });
  }
  template <class T> void unwrap(const cereal::base_class<T>& base) { self().base(*base.base_ptr); }
  template <class T> void unwrap(const cereal::virtual_base_class<T>& base) {
    const cereal::traits::detail::base_class_id id(base.base_ptr);
    if (std::find(virtual_bases_.begin(), virtual_bases_.end(), id) != virtual_bases_.end())
      return;
    virtual_bases_.push_back(id);
    self().base(*base.base_ptr);
  }

  std::vector<std::pair<const std::type_info*, std::uint32_t>> versions_;
  /// The virtual bases met in the present object. An earlier one may have had the same address.
  std::vector<cereal::traits::detail::base_class_id> virtual_bases_;
  std::vector<std::function<void()>> deferred_;
};

class output_archive : public archive_base<output_archive>,
                       public cereal::OutputArchive<output_archive> {
public:
  writer& out;

  explicit output_archive(writer& target) : OutputArchive(this), out(target) { out.archive = this; }
  ~output_archive() override { out.archive = nullptr; }

  using archive_base::operator();
  using archive_base::operator&;
  using archive_base::serializeDeferments;
  template <class T> output_archive& operator<<(const T& value) { return (*this)(value); }

  template <class T> std::uint32_t registerSharedPointer(const std::shared_ptr<T>& pointer) {
    return out.identify(pointer);
  }

  /// Calls the type's own function.
  template <class T> void run(const T& value) {
    if (out.shapes != nullptr)
      note_shape(*out.shapes,
                 {shape_kind::own_code, &typeid(T), serializer_of<T, output_archive>.versioned});
    if constexpr (serializer_of<T, output_archive>.versioned)
      run_with(value, version_for<T>([this] {
                 out.number(version_of<T>());
                 return version_of<T>();
               }));
    else
      run_with(value);
  }

private:
  friend archive_base;
  template <class T> void member(const T& value);
  template <class T> void base(const T& value);

  template <class T, class... Version> void run_with(const T& value, Version... version) {
    constexpr auto kind = serializer_of<T, output_archive>.kind;
    if constexpr (kind == serializer::member_serialize)
      cereal::access::member_serialize(*this, const_cast<T&>(value), version...);
    else if constexpr (kind == serializer::member_load_save)
      cereal::access::member_save(*this, value, version...);
    else if constexpr (kind == serializer::member_load_save_minimal)
      member(cereal::access::member_save_minimal(*this, value, version...));
    else if constexpr (kind == serializer::non_member_serialize)
      free_functions::call_serialize(*this, const_cast<T&>(value), version...);
    else if constexpr (kind == serializer::non_member_load_save)
      free_functions::call_save(*this, value, version...);
    else
      member(free_functions::call_save_minimal(*this, value, version...));
  }
};

class input_archive : public archive_base<input_archive>,
                      public cereal::InputArchive<input_archive> {
public:
  reader& in;

  explicit input_archive(reader& source) : InputArchive(this), in(source) { in.archive = this; }
  ~input_archive() override { in.archive = nullptr; }

  using archive_base::operator();
  using archive_base::operator&;
  using archive_base::serializeDeferments;
  template <class T> input_archive& operator>>(T&& value) { return (*this)(value); }

  template <class T> void registerSharedPointer(std::uint32_t id, const std::shared_ptr<T>& made) {
    in.remember(made, id);
  }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): cereal calls it on this class.
  std::shared_ptr<void> getSharedPointer(std::uint32_t id) { return in.recall(id, nullptr); }

  template <class T> std::uint32_t loadClassVersion() {
    return version_for<T>([this] {
      return was_stored_without_version(in, typeid(T)) ? 0 : in.number<std::uint32_t>();
    });
  }

  /// Calls the type's own function.
  template <class T> void run(T& value) {
    if constexpr (serializer_of<T, input_archive>.versioned)
      run_with(value, loadClassVersion<T>());
    else
      run_with(value);
  }

private:
  friend archive_base;
  template <class T> void member(T& value);
  template <class T> void base(T& value);

  template <class T, class... Version> void run_with(T& value, Version... version) {
    constexpr auto kind = serializer_of<T, input_archive>.kind;
    if constexpr (kind == serializer::member_serialize) {
      cereal::access::member_serialize(*this, value, version...);
    } else if constexpr (kind == serializer::member_load_save) {
      cereal::access::member_load(*this, value, version...);
    } else if constexpr (kind == serializer::member_load_save_minimal) {
      std::remove_cvref_t<decltype(cereal::access::member_save_minimal(*this, value, version...))>
          saved{};
      member(saved);
      cereal::access::member_load_minimal(*this, value, saved, version...);
    } else if constexpr (kind == serializer::non_member_serialize) {
      free_functions::call_serialize(*this, value, version...);
    } else if constexpr (kind == serializer::non_member_load_save) {
      free_functions::call_load(*this, value, version...);
    } else {
      std::remove_cvref_t<decltype(free_functions::call_save_minimal(*this, value, version...))>
          saved{};
      member(saved);
      free_functions::call_load_minimal(*this, value, saved, version...);
    }
  }
};

/// Calls `use` with the archive that is at work on the stream, or else with a new one.
template <class Archive, class Stream, class Use> void with_archive(Stream& stream, Use use) {
  if (stream.archive != nullptr)
    return use(*static_cast<Archive*>(stream.archive));
  try {
    Archive archive(stream);
    use(archive);
    archive.serializeDeferments();
  } catch (const cereal::Exception& problem) {
    throw_from_cereal(problem.what());
  }
}

template <class T> void save(output_archive& archive, const cereal::BinaryData<T>& block) {
  archive.out.copy(block.data, block.size);
}

template <class T> void load(input_archive& archive, cereal::BinaryData<T>& block) {
  std::copy_n(archive.in.take(block.size), block.size, static_cast<char*>(block.data));
}

} // namespace troupe::detail

CEREAL_REGISTER_ARCHIVE(troupe::detail::output_archive)
CEREAL_REGISTER_ARCHIVE(troupe::detail::input_archive)
CEREAL_SETUP_ARCHIVE_TRAITS(troupe::detail::input_archive, troupe::detail::output_archive)
