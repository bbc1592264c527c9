/// Generates the code that constructs an actor remotely. A constructor has no signature to read,
/// so each argument's route is found by trying.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <troupe/detail/argument.hpp>
#include <troupe/detail/invoke.hpp>

namespace troupe::detail {

template <class T, class... Stored> function_info actor_info(void (*run)(invocation&)) {
  constexpr auto layout =
      hash_of(layout_of<std::conditional_t<sendable<T>, T, void>>(), layout_of<Stored>()...);
  function_info info{.run = run,
                     .label = type_label<T>(),
                     .identity = &typeid(T * (Stored * ...)),
                     .layout = layout,
                     .actor_type = &typeid(T),
                     .destroy = [](void* self) { delete static_cast<T*>(self); },
                     .is_trivially_destructible = std::is_trivially_destructible_v<T>};
  info.values = plain_parts<Stored...>;
  info.values_layout = hash_of(layout_of<Stored>()...);
  if constexpr (sendable<T>) {
    info.save = [](const void* self, writer& out) {
      detail::write(out, *static_cast<const T*>(self));
    };
    info.load = [](reader& in) -> void* {
      const decoding_scope<T> inside;
      auto self = std::make_unique<T>();
      detail::read_into(in, *self);
      return self.release();
    };
    if constexpr (requires(T self) { self.after_restore(); })
      info.after_restore = [](void* self) { static_cast<T*>(self)->after_restore(); };
    info.state = &shape_of<T>;
  }
  return info;
}

template <class T, class... Routes> struct constructor {
  static void run(invocation& call) {
    with_arguments<Routes...>(call, [&](auto&&... args) {
      if constexpr (std::is_constructible_v<T, decltype(args)...>)
        call.self = new T(std::forward<decltype(args)>(args)...);
      else
        call.self = new T{std::forward<decltype(args)>(args)...};
    });
    writer nothing;
    call.set_result(nothing);
  }

  static inline const function_id id =
      register_function(actor_info<T, typename Routes::stored...>(&run));
};

/// An argument's routes, the preferred one first.
template <class Given> struct choices {
  using first = by_value<Given>;
  using second = void;
};
template <class Stored>
requires(!std::is_void_v<Stored>) struct choices<ref<Stored>> {
  using first = awaited<Stored, Stored>;
  using second = by_value<ref<Stored>>;
};
template <> struct choices<const char*> {
  using first = by_value<std::string>;
  using second = by_value<const char*>;
};
template <> struct choices<char*> : choices<const char*> {};

/// Gives a `type_list` of routes that `T` can be built from, or else `false`.
template <class T, class... Routes> auto find_routes(type_list<Routes...> chosen, type_list<>) {
  if constexpr (std::is_constructible_v<T, typename Routes::param...> ||
                requires { T{std::declval<typename Routes::param>()...}; })
    return chosen;
  else
    return false;
}

template <class T, class... Routes, class Next, class... Rest>
auto find_routes(type_list<Routes...>, type_list<Next, Rest...>) {
  using second = typename choices<Next>::second;
  auto preferred =
      find_routes<T>(type_list<Routes..., typename choices<Next>::first>{}, type_list<Rest...>{});
  if constexpr (std::is_same_v<decltype(preferred), bool> && !std::is_void_v<second>)
    return find_routes<T>(type_list<Routes..., second>{}, type_list<Rest...>{});
  else
    return preferred;
}

template <class T, bool NameMayBeTaken, class... Routes, class... Args>
handle send_construction(type_list<Routes...>, const actor_options* options,
                         const handle* supervisor, Args&&... args) {
  if constexpr ((check_sendable<owning<typename Routes::param>>() && ...)) {
    return send_arguments<Routes...>(
        constructor<T, Routes...>::id, will_detach(options, supervisor),
        [=](request& call) {
          return NameMayBeTaken ? try_spawn(call, *options)
                                : detail::spawn(call, options, supervisor);
        },
        std::forward<Args>(args)...);
  } else {
    return {};
  }
}

template <class T, bool NameMayBeTaken = false, class... Args>
handle spawn_actor(const actor_options* options, const handle* supervisor, Args&&... args) {
  using routes = decltype(find_routes<T>(type_list<>{}, type_list<std::decay_t<Args>...>{}));
  constexpr bool found = !std::is_same_v<routes, bool>;
  static_assert(found, "troupe: the actor has no constructor for these arguments; it must take "
                       "them by value or const reference");
  if constexpr (found)
    return send_construction<T, NameMayBeTaken>(routes{}, options, supervisor,
                                                std::forward<Args>(args)...);
  else
    return {};
}

} // namespace troupe::detail
