/// Archives for types that supply cereal's `serialize`, or `save` and `load`. Their members come
/// back through Troupe's own rules, so containers, aggregates and refs need no cereal header.
#pragma once

#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

#include <cereal/cereal.hpp>

#include <troupe/detail/buffer.hpp>

namespace troupe::detail {

class output_archive
    : public cereal::OutputArchive<output_archive, cereal::AllowEmptyClassElision> {
public:
  writer& out;

  explicit output_archive(writer& target) : OutputArchive(this), out(target) { out.archive = this; }
  ~output_archive() override { out.archive = nullptr; }

  template <class... Ts> output_archive& operator()(const Ts&... values) {
    (member(values), ...);
    return *this;
  }
  template <class T> output_archive& operator&(const T& value) { return (*this)(value); }
  template <class T> output_archive& operator<<(const T& value) { return (*this)(value); }

  template <class T> void by_cereal(const T& value) { OutputArchive::operator()(value); }

private:
  template <class T> void member(const T& value);
};

class input_archive : public cereal::InputArchive<input_archive, cereal::AllowEmptyClassElision> {
public:
  reader& in;

  explicit input_archive(reader& source) : InputArchive(this), in(source) { in.archive = this; }
  ~input_archive() override { in.archive = nullptr; }

  template <class... Ts> input_archive& operator()(Ts&&... values) {
    (member(values), ...);
    return *this;
  }
  template <class T> input_archive& operator&(T&& value) { return (*this)(value); }
  template <class T> input_archive& operator>>(T&& value) { return (*this)(value); }

  template <class T> void by_cereal(T& value) { InputArchive::operator()(value); }

private:
  template <class T> void member(T& value);
};

template <class T>
concept own_archive = std::is_same_v<T, output_archive> || std::is_same_v<T, input_archive>;

// What cereal asks of every archive.

template <class T>
requires std::is_arithmetic_v<T>
void save(output_archive& archive, const T& value) { archive.out.number(value); }

template <class T>
requires std::is_arithmetic_v<T>
void load(input_archive& archive, T& value) { value = archive.in.number<T>(); }

inline void save(output_archive& archive, const std::string& text) {
  archive.out.numbers(text.data(), text.size());
}

inline void load(input_archive& archive, std::string& text) {
  const auto letters = archive.in.numbers<char>();
  text.assign(letters.data(), letters.size());
}

template <own_archive Archive, class T>
void serialize(Archive& archive, cereal::NameValuePair<T>& pair) {
  archive(pair.value);
}

template <own_archive Archive, class T> void serialize(Archive& archive, cereal::SizeTag<T>& tag) {
  archive(tag.size);
}

template <class T> void save(output_archive& archive, const cereal::BinaryData<T>& block) {
  archive.out.copy(block.data, block.size);
}

template <class T> void load(input_archive& archive, cereal::BinaryData<T>& block) {
  std::memcpy(block.data, archive.in.take(block.size), block.size);
}

} // namespace troupe::detail

CEREAL_SETUP_ARCHIVE_TRAITS(troupe::detail::input_archive, troupe::detail::output_archive)
