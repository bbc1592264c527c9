#include "core/exceptions.hpp"

#include <any>
#include <filesystem>
#include <functional>
#include <future>
#include <regex>

#include <cxxabi.h>

#include <troupe/detail/exceptions.hpp>

#include "core/limits.hpp"

namespace troupe {
namespace {

using detail::exception_info;
using detail::read_code;
using detail::reader;
using detail::write_code;
using detail::writer;

template <class E> std::exception_ptr with_message(E made, reader& in) {
  using holder = detail::message_holder<E>;
  static_cast<holder&>(made) = holder(detail::read<std::string>(in));
  return std::make_exception_ptr(std::move(made));
}

/// For one whose constructor takes its `code()`.
template <class E> constexpr exception_info with_code() {
  return {&typeid(E), 0,
          [](const void* thrown, writer& out) {
            const auto& own = *static_cast<const E*>(thrown);
            if constexpr (std::is_same_v<E, std::regex_error>)
              out.number(own.code());
            else
              write_code(out, own.code());
            detail::write(out, std::string_view(own.what()));
          },
          [](reader& in) {
            if constexpr (std::is_same_v<E, std::regex_error>)
              return with_message(E(in.number<std::regex_constants::error_type>()), in);
            else if constexpr (std::is_same_v<E, std::future_error>)
              return with_message(E(static_cast<std::future_errc>(read_code(in).value())), in);
            else if constexpr (std::is_same_v<E, std::ios_base::failure>)
              return with_message(E("", read_code(in)), in);
            else
              return with_message(E(read_code(in)), in);
          }};
}

constexpr exception_info file_error{
    &typeid(std::filesystem::filesystem_error), 0,
    [](const void* thrown, writer& out) {
      const auto& own = *static_cast<const std::filesystem::filesystem_error*>(thrown);
      // Its constructor adds the code's text again.
      std::string text = own.std::system_error::what(); // NOLINT(bugprone-parent-virtual-call)
      text.resize(std::min(text.size(), text.rfind(": " + own.code().message())));
      write_code(out, own.code());
      detail::write(out, std::tuple(text, own.path1(), own.path2()));
    },
    [](reader& in) {
      using std::filesystem::filesystem_error;
      const auto code = read_code(in);
      const auto [text, first, second] = detail::read<std::array<std::string, 3>>(in);
      return std::make_exception_ptr(!second.empty()  ? filesystem_error(text, first, second, code)
                                     : !first.empty() ? filesystem_error(text, first, code)
                                                      : filesystem_error(text, code));
    }};

/// For one that has nothing to tell but its type.
template <class E> constexpr exception_info bare() {
  return {&typeid(E), 0, [](const void*, writer&) {},
          [](reader&) { return std::make_exception_ptr(E()); }};
}

template <class E> constexpr const exception_info& plain = detail::exception_codec<E>::info;

/// Made on first use and never destroyed, as the table of functions is.
std::vector<exception_info>& known() {
  using namespace std;
  static auto* const all = new vector<exception_info>{plain<logic_error>,
                                                      plain<invalid_argument>,
                                                      plain<domain_error>,
                                                      plain<length_error>,
                                                      plain<out_of_range>,
                                                      plain<runtime_error>,
                                                      plain<range_error>,
                                                      plain<overflow_error>,
                                                      plain<underflow_error>,
                                                      with_code<system_error>(),
                                                      with_code<ios_base::failure>(),
                                                      with_code<future_error>(),
                                                      with_code<regex_error>(),
                                                      file_error,
                                                      bare<bad_alloc>(),
                                                      bare<bad_array_new_length>(),
                                                      bare<bad_cast>(),
                                                      bare<bad_any_cast>(),
                                                      bare<bad_typeid>(),
                                                      bare<bad_function_call>(),
                                                      bare<bad_optional_access>(),
                                                      bare<bad_variant_access>(),
                                                      bare<bad_weak_ptr>(),
                                                      bare<bad_exception>()};
  return *all;
}

/// In the Itanium ABI an `exception_ptr` is the address of the exception.
void* object_in(const std::exception_ptr& thrown) {
  static_assert(sizeof thrown == sizeof(void*));
  return *reinterpret_cast<void* const*>(&thrown);
}

/// The `base` within an object of type `derived`, as a handler would be given it, or null.
void* base_of(const std::type_info& derived, void* object, const std::type_info& base) {
  return base.__do_catch(&derived, &object, 1) ? object : nullptr;
}

/// No class can derive from `task_failed` and from another exception, as a handler of
/// `std::exception` would then find two and catch neither. So this is thrown, with a type of its
/// own, which the runtime asks for each handler's class.
struct twofold_exception {
  task_failed failure;
  std::exception_ptr original;
};

class twofold_type final : public std::type_info {
public:
  twofold_type() : type_info(typeid(task_failed).name()) {}

  bool __do_upcast(const abi::__class_type_info* wanted, void** object) const override {
    auto& both = *static_cast<twofold_exception*>(*object);
    // A handler of any exception is given the text that says which task failed, and where.
    void* found = *wanted == typeid(std::exception) ? nullptr
                                                    : base_of(*both.original.__cxa_exception_type(),
                                                              object_in(both.original), *wanted);
    if (found == nullptr)
      found = base_of(typeid(task_failed), &both.failure, *wanted);
    if (found != nullptr)
      *object = found;
    return found != nullptr;
  }
};

std::exception_ptr unpack(std::string_view packed) try {
  reader in(packed);
  const auto [name, layout] = detail::read<std::pair<std::string, std::uint64_t>>(in);
  for (const auto& each : known())
    if (each.type->name() == name && each.layout == layout)
      return each.load(in);
  return nullptr;
} catch (const std::exception&) {
  return nullptr; // The task's own failure matters more.
}

} // namespace

void detail::write_code(writer& out, const std::error_code& code) {
  detail::encode(out, std::pair(std::string(code.category().name()), code.value()));
}

std::error_code detail::read_code(reader& in, const std::error_category& own) {
  const auto [name, value] = decoded<std::pair<std::string, int>>(in);
  for (const auto* each : {&own, &std::generic_category(), &std::system_category(),
                           &std::iostream_category(), &std::future_category()})
    if (each->name() == name)
      return {value, *each};
  throw error("its category is not a standard one");
}

bool detail::register_exception(const exception_info& info) noexcept {
  known().push_back(info);
  return true;
}

std::string pack_current_exception() try {
  const auto thrown = std::current_exception();
  if (!thrown)
    return {};
  const exception_info* nearest = nullptr;
  void* part = nullptr;
  for (const auto& each : known()) {
    void* found = base_of(*thrown.__cxa_exception_type(), object_in(thrown), *each.type);
    if (found != nullptr && (nearest == nullptr || base_of(*each.type, found, *nearest->type))) {
      nearest = &each;
      part = found;
    }
  }
  if (nearest == nullptr)
    return {};
  writer out;
  out.borrows = false;
  detail::write(out, std::pair(std::string(nearest->type->name()), nearest->layout));
  nearest->save(part, out);
  return out.handles.empty() && out.size() <= limits::exception_bytes ? std::move(out.own) : "";
} catch (const std::exception&) {
  return {};
}

bool is_twofold(const std::type_info& thrown) { return typeid(thrown) == typeid(twofold_type); }

void throw_as_both(task_failed failure, std::string_view packed) {
  auto original = packed.empty() ? nullptr : unpack(packed);
  if (!original)
    throw task_failed(std::move(failure));
  static auto* const type = new twofold_type;
  void* room = abi::__cxa_allocate_exception(sizeof(twofold_exception));
  abi::__cxa_throw(new (room) twofold_exception{std::move(failure), std::move(original)}, type,
                   [](void* both) { std::destroy_at(static_cast<twofold_exception*>(both)); });
}

} // namespace troupe
