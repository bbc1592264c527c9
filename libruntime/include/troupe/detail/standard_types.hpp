/// Knows the standard library's types, and Boost's containers, by what they are. A type that only
/// has the same members may hold more, or behave in another way.
#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <complex>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <list>
#include <map>
#include <queue>
#include <random>
#include <set>
#include <stack>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <boost/container/container_fwd.hpp>

namespace troupe {

namespace detail {

template <class T, template <class...> class Template> inline constexpr bool is_a = false;
template <template <class...> class Template, class... Ts>
inline constexpr bool is_a<Template<Ts...>, Template> = true;

template <class T, template <class...> class... Templates>
inline constexpr bool is_one_of = (is_a<T, Templates> || ...);

template <class T, class... Others>
inline constexpr bool is_among = (std::is_same_v<T, Others> || ...);

template <class T> inline constexpr bool is_std_array = false;
template <class T, std::size_t N> inline constexpr bool is_std_array<std::array<T, N>> = true;

template <class T> inline constexpr bool is_bitset = false;
template <std::size_t N> inline constexpr bool is_bitset<std::bitset<N>> = true;

template <class T>
inline constexpr bool is_boost_container =
    is_one_of<T, boost::container::vector, boost::container::stable_vector, boost::container::deque,
              boost::container::list, boost::container::set, boost::container::multiset,
              boost::container::map, boost::container::multimap, boost::container::flat_set,
              boost::container::flat_multiset, boost::container::flat_map,
              boost::container::flat_multimap, boost::container::slist, boost::container::devector,
              boost::container::basic_string>;
template <class T, std::size_t N, class Allocator, class Options>
inline constexpr bool is_boost_container<boost::container::small_vector<T, N, Allocator, Options>> =
    true;
template <class T, std::size_t N, class Options>
inline constexpr bool is_boost_container<boost::container::static_vector<T, N, Options>> = true;

template <class T>
inline constexpr bool is_adaptor = is_one_of<T, std::queue, std::stack, std::priority_queue>;

template <class T>
inline constexpr bool is_calendar_type =
    is_among<T, std::chrono::day, std::chrono::month, std::chrono::year, std::chrono::weekday,
             std::chrono::year_month_day>;

template <class T> inline constexpr bool is_random_engine = false;
template <class U, U A, U C, U M>
inline constexpr bool is_random_engine<std::linear_congruential_engine<U, A, C, M>> = true;
template <class U, std::size_t W, std::size_t N, std::size_t M, std::size_t R, U A, std::size_t V,
          U D, std::size_t S, U B, std::size_t T, U C, std::size_t L, U F>
inline constexpr bool
    is_random_engine<std::mersenne_twister_engine<U, W, N, M, R, A, V, D, S, B, T, C, L, F>> = true;
template <class U, std::size_t W, std::size_t S, std::size_t R>
inline constexpr bool is_random_engine<std::subtract_with_carry_engine<U, W, S, R>> = true;
template <class E, std::size_t P, std::size_t R>
inline constexpr bool is_random_engine<std::discard_block_engine<E, P, R>> = is_random_engine<E>;
template <class E, std::size_t W, class U>
inline constexpr bool is_random_engine<std::independent_bits_engine<E, W, U>> = is_random_engine<E>;
template <class E, std::size_t K>
inline constexpr bool is_random_engine<std::shuffle_order_engine<E, K>> = is_random_engine<E>;

/// Not those with tables of weights, which the library reads back as other tables.
template <class T>
inline constexpr bool is_distribution =
    std::is_same_v<T, std::bernoulli_distribution> ||
    is_one_of<T, std::uniform_int_distribution, std::uniform_real_distribution,
              std::binomial_distribution, std::negative_binomial_distribution,
              std::geometric_distribution, std::poisson_distribution, std::exponential_distribution,
              std::gamma_distribution, std::weibull_distribution, std::extreme_value_distribution,
              std::normal_distribution, std::lognormal_distribution, std::chi_squared_distribution,
              std::cauchy_distribution, std::fisher_f_distribution, std::student_t_distribution>;

template <template <class...> class Template, class... Ts>
Template<Ts...>* base_like(const Template<Ts...>*);

/// Points to the base class of `T` that is made from one of the templates, or to void.
template <class T, template <class...> class Template, template <class...> class... Others>
auto base_among() {
  if constexpr (requires(T * derived) { base_like<Template>(derived); })
    return decltype(base_like<Template>(static_cast<T*>(nullptr)))();
  else if constexpr (sizeof...(Others) > 0)
    return base_among<T, Others...>();
  else
    return static_cast<void*>(nullptr);
}

} // namespace detail

/// Specialise this for another library's container, to say that a `T` is nothing but its elements,
/// and any comparator, hasher and load factor, behind the members that the standard ones have.
template <class T>
inline constexpr bool is_container =
    detail::is_one_of<T, std::vector, std::deque, std::list, std::forward_list, std::set,
                      std::multiset, std::map, std::multimap, std::unordered_set,
                      std::unordered_multiset, std::unordered_map, std::unordered_multimap> ||
    detail::is_boost_container<T>;

} // namespace troupe
