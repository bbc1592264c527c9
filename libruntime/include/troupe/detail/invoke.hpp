/// Checks a call against its function's signature, and generates the code that runs it remotely.
#pragma once

#include <type_traits>
#include <typeinfo>
#include <utility>

#include <troupe/detail/argument.hpp>
#include <troupe/detail/layout.hpp>
#include <troupe/detail/results.hpp>
#include <troupe/ref.hpp>

namespace troupe::detail {

template <class Result, class Owner, class... Params> struct signature {
  using returned = std::remove_cvref_t<Result>;
  using owner = Owner;
  using params = type_list<Params...>;
};

template <class R, class... P> signature<R, void, P...> signature_of(R (*)(P...));
template <class R, class C, class... P> signature<R, C, P...> signature_of(R (C::*)(P...));
template <class R, class C, class... P> signature<R, C, P...> signature_of(R (C::*)(P...) const);
template <class R, class C, class... P> signature<R, C, P...> signature_of(R (C::*)(P...) &);
template <class R, class C, class... P> signature<R, C, P...> signature_of(R (C::*)(P...) const&);
template <class Object>
auto signature_of(const Object&) -> decltype(signature_of(&Object::operator()));

template <class Method> inline constexpr bool is_const_method = false;
template <class R, class C, bool Safe, class... P>
inline constexpr bool is_const_method<R (C::*)(P...) const noexcept(Safe)> = true;
template <class R, class C, bool Safe, class... P>
inline constexpr bool is_const_method<R (C::*)(P...) const& noexcept(Safe)> = true;

template <auto Function> const char* label() { return __PRETTY_FUNCTION__; }
template <class T> const char* type_label() { return __PRETTY_FUNCTION__; }

/// Stands for the result of a call that is a compile error, so that using it gives no second one.
struct refused {
  template <class T> operator T() const;
  refused get() const;
};

/// Storage has this template's mangled name, so it must not be renamed.
template <class Self, auto Method> struct method {};
/// Likewise. `Awaited` says which of its arguments are inputs.
template <auto Function, bool... Awaited> struct task {};

template <class Route> inline constexpr bool is_awaited = is_a<Route, awaited>;

/// `Stored` is the type that is sent for the parameter.
template <class Param, class Stored> constexpr bool check_parameter() {
  constexpr bool writes_back =
      std::is_lvalue_reference_v<Param> && !std::is_const_v<std::remove_reference_t<Param>>;
  static_assert(!writes_back, "troupe: a non-const reference parameter cannot change the caller's "
                              "copy; take it by value or const reference, and return the result");
  if constexpr (writes_back)
    return false;
  else
    return check_sendable<Stored>();
}

template <class Returned, class... Params, class... Args>
constexpr bool check_call(type_list<Params...>, type_list<Args...>) {
  constexpr bool counted = sizeof...(Params) == sizeof...(Args);
  static_assert(counted, "troupe: pass one argument for each parameter; defaults do not apply");
  if constexpr (!counted) {
    return false;
  } else if constexpr (!(check_parameter<Params, typename route<Params, Args>::stored>() && ...)) {
    return false;
  } else {
    constexpr bool fits = (route<Params, Args>::template accepts<Args> && ...);
    static_assert(fits, "troupe: an argument, or a ref's value, does not convert to its parameter");
    if constexpr (std::is_void_v<Returned>)
      return fits;
    else
      return fits && check_sendable<owning<Returned>>();
  }
}

/// A function, or a method of `Self`. Naming `id` registers it before `main`, in the driver and
/// in every worker alike.
template <class Self, auto Function, class Returned, class... Routes> struct remote {
  using value = value_in<Returned>;

  static void run(invocation& call) {
    const auto body = [&call](auto&&... args) -> decltype(auto) {
      static_cast<void>(call);
      if constexpr (std::is_void_v<Self>)
        return Function(std::forward<decltype(args)>(args)...);
      else
        return (static_cast<Self*>(call.self)->*Function)(std::forward<decltype(args)>(args)...);
    };
    if constexpr (is_a<Returned, async>)
      call.leave_to(run_coroutine<typename Returned::value_type, Routes...>(
                        call, body, std::index_sequence_for<Routes...>())
                        .release());
    else
      with_arguments<Routes...>(call, [&](auto&&... args) {
        if constexpr (std::is_void_v<Returned>) {
          body(std::forward<decltype(args)>(args)...);
          deliver(call);
        } else {
          deliver<Returned>(call, body(std::forward<decltype(args)>(args)...));
        }
      });
  }

  static function_info describe() {
    function_info info{.run = &run, .label = label<Function>()};
    info.is_coroutine = is_a<Returned, async>;
    info.reads_in_place = (is_read_in_place<Routes> || ...);
    if constexpr (requires { Function.stands_for(); })
      info.label = Function.stands_for();
    info.replies_later = result_traits<Returned>::comes_later;
    info.makes_stream = is_a<Returned, stream>;
    constexpr auto layout =
        hash_of(layout_of<owning<value>>(), layout_of<typename Routes::stored>()...);
    info.layout = layout;
    if constexpr (std::is_void_v<value>)
      info.values = plain_parts<typename Routes::stored...>;
    else
      info.values = plain_parts<typename Routes::stored..., owning<value>>;
    if constexpr (std::is_void_v<Self>) {
      info.identity = &typeid(task<Function, is_awaited<Routes>...>);
    } else {
      info.identity = &typeid(method<Self, Function>);
      info.actor_type = &typeid(Self);
      info.is_const = is_const_method<std::remove_const_t<decltype(Function)>>;
    }
    return info;
  }

  static inline const function_id id = register_function(describe());
};

/// Without `GivesResult`, the caller gets a `ref<void>` whatever the function returns.
template <class Self, auto Function, bool GivesResult = true, class... Params, class Deliver,
          class... Args>
auto send_call(type_list<Params...> params, bool apart, Deliver deliver, Args&&... args) {
  using returned = typename decltype(signature_of(Function))::returned;
  constexpr bool has_reader = GivesResult || !is_a<returned, stream>;
  static_assert(has_reader, "troupe: a stream needs a reader, which tell and call_every lack");
  if constexpr (has_reader &&
                check_call<value_in<returned>>(decltype(params){}, type_list<Args...>{})) {
    const auto send = [&](auto by) {
      return send_arguments<route<Params, Args>...>(
          remote<Self, Function, returned, route<Params, Args>...>::id, apart, by,
          std::forward<Args>(args)...);
    };
    return receive<std::conditional_t<GivesResult, returned, void>>(send, deliver, apart);
  } else if constexpr (GivesResult && is_a<returned, stream>) {
    return returned();
  } else {
    return ref<std::conditional_t<GivesResult, value_in<returned>, void>>();
  }
}

template <auto Function, class... Args>
auto submit_function(const task_options* options, Args&&... args) {
  constexpr bool plain = requires { signature_of(Function); }
  &&!std::is_member_pointer_v<decltype(Function)>;
  static_assert(plain, "troupe: submit needs a function, or a lambda without captures or `auto` "
                       "parameters; for a method, spawn an actor and use call");
  if constexpr (plain) {
    return send_call<void, Function>(
        typename decltype(signature_of(Function))::params{}, false,
        [options](request& call) { return detail::submit(call, options); },
        std::forward<Args>(args)...);
  }
}

/// The task behind a function object, which is its first argument.
template <class Object, class Returned, class... Params> struct for_object {
  static const char* stands_for() { return type_label<Object>(); }

  Returned operator()(Object&& object, Params... arguments) const {
    return object(std::forward<Params>(arguments)...);
  }
};

template <class Object> constexpr bool check_function_object() {
  constexpr bool is_object = std::is_class_v<Object>;
  static_assert(is_object, "troupe: a function goes in angle brackets, as in submit<square>(3)");
  constexpr bool has_signature = requires(const Object& object) { signature_of(object); };
  static_assert(!is_object || has_signature,
                "troupe: a function object needs one operator(), without `auto` parameters");
  if constexpr (is_object && has_signature)
    return check_sendable<Object>();
  else
    return false;
}

template <class Object, class... Params, class... Args>
auto submit_object(type_list<Params...>, const task_options* options, const Object& object,
                   Args&&... args) {
  // What it returns may be a part of it, which lasts until the result has been written.
  using runner = for_object<Object, std::invoke_result_t<Object&, Params...>, Params...>;
  return submit_function<runner{}>(options, object, std::forward<Args>(args)...);
}

template <class Object, class... Args>
auto submit_object(const task_options* options, const Object& object, Args&&... args) {
  if constexpr (check_function_object<Object>())
    return submit_object(typename decltype(signature_of(object))::params{}, options, object,
                         std::forward<Args>(args)...);
  else
    return refused();
}

/// `timing` is null for a plain `call`.
template <class T, auto Method, bool GivesResult = true, class... Args>
auto call_method(const handle& actor, const call_timing* timing, Args&&... args) {
  constexpr bool belongs = requires {
    requires std::is_base_of_v<typename decltype(signature_of(Method))::owner, T>;
  };
  static_assert(belongs, "troupe: call needs a method of the actor's class, as in &counter::add");
  if constexpr (belongs) {
    return send_call<T, Method, GivesResult>(
        typename decltype(signature_of(Method))::params{}, is_durable(actor.id()),
        [&actor, timing](request& call) {
          return timing != nullptr ? detail::call(call, actor, *timing) : detail::call(call, actor);
        },
        std::forward<Args>(args)...);
  }
}

template <class... Params> constexpr std::size_t count_of(type_list<Params...>) {
  return sizeof...(Params);
}
template <auto Method, std::size_t Count>
concept has_parameters = count_of(typename decltype(signature_of(Method))::params{})
== Count;

template <class T, auto Method, class... Params> void expose_method(type_list<Params...> params) {
  using returned = typename decltype(signature_of(Method))::returned;
  if constexpr (check_call<value_in<returned>>(decltype(params){},
                                               type_list<std::remove_cvref_t<Params>...>{}))
    static_cast<void>(remote<T, Method, returned, by_value<std::remove_cvref_t<Params>>...>::id);
}

} // namespace troupe::detail
