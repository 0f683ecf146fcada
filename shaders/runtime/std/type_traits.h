// <type_traits>.
#ifndef VKCUDA_TYPE_TRAITS_H
#define VKCUDA_TYPE_TRAITS_H

#include <vkcuda/std/stddef.h>

namespace std {

template <class T, T Value> struct integral_constant {
    static constexpr T value = Value;
    typedef T value_type;
    typedef integral_constant type;
    constexpr operator T() const { return Value; }
    constexpr T operator()() const { return Value; }
};
template <bool Value> using bool_constant = integral_constant<bool, Value>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;

template <class T> struct type_identity { typedef T type; };
template <class...> using void_t = void;
template <class T> T&& declval() noexcept;

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> : type_identity<T> {};
template <bool Is, class T = void> using enable_if_t = typename enable_if<Is, T>::type;

template <bool, class A, class B> struct conditional : type_identity<A> {};
template <class A, class B> struct conditional<false, A, B> : type_identity<B> {};
template <bool Is, class A, class B> using conditional_t = typename conditional<Is, A, B>::type;

#define VKCUDA_TYPE(name, ...)                                        \
    template <class T> struct name : type_identity<__VA_ARGS__> {};   \
    template <class T> using name##_t = typename name<T>::type;
#define VKCUDA_TRAIT(name, ...)                                       \
    template <class T> constexpr bool name##_v = __VA_ARGS__;         \
    template <class T> struct name : bool_constant<name##_v<T>> {};
#define VKCUDA_RELATION(name, ...)                                    \
    template <class A, class B> constexpr bool name##_v = __VA_ARGS__; \
    template <class A, class B> struct name : bool_constant<name##_v<A, B>> {};

VKCUDA_TYPE(remove_const, T)
template <class T> struct remove_const<const T> : type_identity<T> {};
VKCUDA_TYPE(remove_volatile, T)
template <class T> struct remove_volatile<volatile T> : type_identity<T> {};
VKCUDA_TYPE(remove_cv, remove_const_t<remove_volatile_t<T>>)
VKCUDA_TYPE(remove_reference, T)
template <class T> struct remove_reference<T&> : type_identity<T> {};
template <class T> struct remove_reference<T&&> : type_identity<T> {};
VKCUDA_TYPE(remove_cvref, remove_cv_t<remove_reference_t<T>>)
VKCUDA_TYPE(remove_pointer, T)
template <class T> struct remove_pointer<T*> : type_identity<T> {};
template <class T> struct remove_pointer<T* const> : type_identity<T> {};
VKCUDA_TYPE(remove_extent, T)
template <class T> struct remove_extent<T[]> : type_identity<T> {};
template <class T, size_t Count> struct remove_extent<T[Count]> : type_identity<T> {};
VKCUDA_TYPE(add_const, const T)
VKCUDA_TYPE(add_pointer, remove_reference_t<T>*)
VKCUDA_TYPE(add_lvalue_reference, T&)
VKCUDA_TYPE(add_rvalue_reference, T&&)
VKCUDA_TYPE(underlying_type, __underlying_type(T))

namespace vkcuda_detail {
template <class A, class B> constexpr bool same = false;
template <class T> constexpr bool same<T, T> = true;
template <class T, class... Any> constexpr bool one_of = (same<remove_cv_t<T>, Any> || ...);
template <class To> true_type accepts(To);
template <class To> false_type accepts(...);
template <class T, class = void> constexpr bool is_signed = false;
template <class T> constexpr bool is_signed<T, enable_if_t<!__is_enum(T) && !__is_class(T) && (T(-1) < T(0))>> = true;
template <class T, class C, class S, class I, class L, class LL>
using sized = conditional_t<sizeof(T) == 1, C, conditional_t<sizeof(T) == 2, S, conditional_t<sizeof(T) == 4, I,
              conditional_t<one_of<T, long long, unsigned long long>, LL, L>>>>;
}  // namespace vkcuda_detail

VKCUDA_RELATION(is_same, vkcuda_detail::same<A, B>)
VKCUDA_RELATION(is_base_of, __is_base_of(A, B))
VKCUDA_RELATION(is_convertible, decltype(vkcuda_detail::accepts<B>(declval<A>()))::value)
VKCUDA_RELATION(is_assignable, __is_assignable(A, B))
VKCUDA_TRAIT(is_void, vkcuda_detail::one_of<T, void>)
VKCUDA_TRAIT(is_null_pointer, vkcuda_detail::one_of<T, nullptr_t>)
VKCUDA_TRAIT(is_floating_point, vkcuda_detail::one_of<T, float, double, long double>)
VKCUDA_TRAIT(is_integral, vkcuda_detail::one_of<T, bool, char, signed char, unsigned char, wchar_t, char16_t, char32_t, short,
                                                unsigned short, int, unsigned, long, unsigned long, long long, unsigned long long>)
VKCUDA_TRAIT(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
VKCUDA_TRAIT(is_fundamental, is_arithmetic_v<T> || is_void_v<T> || is_null_pointer_v<T>)
VKCUDA_TRAIT(is_signed, is_arithmetic_v<T> && vkcuda_detail::is_signed<T>)
VKCUDA_TRAIT(is_unsigned, is_arithmetic_v<T> && !vkcuda_detail::is_signed<T>)
VKCUDA_TRAIT(is_const, !is_same_v<T, remove_const_t<T>>)
VKCUDA_TRAIT(is_volatile, !is_same_v<T, remove_volatile_t<T>>)
VKCUDA_TRAIT(is_pointer, !is_same_v<remove_cv_t<T>, remove_pointer_t<remove_cv_t<T>>>)
VKCUDA_TRAIT(is_array, !is_same_v<T, remove_extent_t<T>>)
VKCUDA_TRAIT(is_reference, !is_same_v<T, remove_reference_t<T>>)
VKCUDA_TRAIT(is_lvalue_reference, is_same_v<T, remove_reference_t<T>&>)
VKCUDA_TRAIT(is_rvalue_reference, is_same_v<T, remove_reference_t<T>&&>)
VKCUDA_TRAIT(is_function, !is_const_v<const T> && !is_reference_v<T>)
VKCUDA_TRAIT(is_enum, __is_enum(T))
VKCUDA_TRAIT(is_class, __is_class(T))
VKCUDA_TRAIT(is_union, __is_union(T))
VKCUDA_TRAIT(is_scalar, is_arithmetic_v<T> || is_enum_v<T> || is_pointer_v<T> || is_null_pointer_v<T>)
VKCUDA_TRAIT(is_empty, __is_empty(T))
VKCUDA_TRAIT(is_abstract, __is_abstract(T))
VKCUDA_TRAIT(is_polymorphic, __is_polymorphic(T))
VKCUDA_TRAIT(is_pod, __is_pod(T))
VKCUDA_TRAIT(is_trivial, __is_trivial(T))
VKCUDA_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))
VKCUDA_TRAIT(is_standard_layout, __is_standard_layout(T))
VKCUDA_TRAIT(is_default_constructible, __is_constructible(T))
VKCUDA_TRAIT(is_copy_constructible, __is_constructible(T, const T&))
VKCUDA_TRAIT(negation, !T::value)
VKCUDA_TYPE(make_signed, vkcuda_detail::sized<T, signed char, short, int, long, long long>)
VKCUDA_TYPE(make_unsigned, vkcuda_detail::sized<T, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>)
VKCUDA_TYPE(decay, conditional_t<is_array_v<remove_reference_t<T>> || is_function_v<remove_reference_t<T>>,
                                 remove_extent_t<remove_reference_t<T>>*, remove_cvref_t<T>>)
#undef VKCUDA_RELATION
#undef VKCUDA_TRAIT
#undef VKCUDA_TYPE

template <class T, class... A> constexpr bool is_constructible_v = __is_constructible(T, A...);
template <class T, class... A> struct is_constructible : bool_constant<is_constructible_v<T, A...>> {};
template <class... T> constexpr bool conjunction_v = (T::value && ...);
template <class... T> struct conjunction : bool_constant<conjunction_v<T...>> {};
template <class... T> constexpr bool disjunction_v = (T::value || ...);
template <class... T> struct disjunction : bool_constant<disjunction_v<T...>> {};
template <class T> constexpr size_t alignment_of_v = alignof(T);
template <class T> struct alignment_of : integral_constant<size_t, alignof(T)> {};

template <class T, class... Others> struct common_type : decay<T> {};
template <class A, class B, class... Others>
struct common_type<A, B, Others...> : common_type<decltype(true ? declval<A>() : declval<B>()), Others...> {};
template <class... T> using common_type_t = typename common_type<T...>::type;

template <class F, class... A> using invoke_result_t = decltype(declval<F>()(declval<A>()...));
template <class F, class... A> struct invoke_result : type_identity<invoke_result_t<F, A...>> {};

}  // namespace std

#endif
