// What device code takes from <utility>, <algorithm>, <numeric>, <functional>, <iterator> and <array>.
#ifndef VKCUDA_UTILITY_H
#define VKCUDA_UTILITY_H

#include <vkcuda/std/type_traits.h>

namespace std {

template <class T> constexpr void swap(T& a, T& b) {
    T first = static_cast<T&&>(a);
    a = static_cast<T&&>(b);
    b = static_cast<T&&>(first);
}

template <class T, class U = T> constexpr T exchange(T& place, U&& value) {
    T old = static_cast<T&&>(place);
    place = static_cast<U&&>(value);
    return old;
}

template <class A, class B> struct pair {
    typedef A first_type;
    typedef B second_type;
    A first;
    B second;
    pair() = default;
    constexpr pair(const A& first, const B& second) : first(first), second(second) {}
    template <class C, class D> constexpr pair(const pair<C, D>& other) : first(other.first), second(other.second) {}
    constexpr bool operator==(const pair& other) const { return first == other.first && second == other.second; }
    constexpr bool operator!=(const pair& other) const { return !(*this == other); }
    constexpr bool operator<(const pair& other) const {
        return first < other.first || (!(other.first < first) && second < other.second);
    }
};
template <class A, class B> constexpr pair<A, B> make_pair(A first, B second) { return {first, second}; }

template <class T, T... Values> struct integer_sequence {
    static constexpr size_t size() { return sizeof...(Values); }
};
namespace vkcuda_detail {
template <class T, size_t Left, T... Values> struct count_down : count_down<T, Left - 1, T(Left - 1), Values...> {};
template <class T, T... Values> struct count_down<T, 0, Values...> : type_identity<integer_sequence<T, Values...>> {};
}  // namespace vkcuda_detail
template <class T, T Count> using make_integer_sequence = typename vkcuda_detail::count_down<T, Count>::type;
template <size_t... Values> using index_sequence = integer_sequence<size_t, Values...>;
template <size_t Count> using make_index_sequence = make_integer_sequence<size_t, Count>;
template <class... T> using index_sequence_for = make_index_sequence<sizeof...(T)>;

#define VKCUDA_OPERATOR(name, sign)                                                                              \
    template <class T = void> struct name {                                                                      \
        constexpr auto operator()(const T& a, const T& b) const { return a sign b; }                             \
    };                                                                                                           \
    template <> struct name<void> {                                                                              \
        template <class A, class B> constexpr auto operator()(const A& a, const B& b) const { return a sign b; } \
    };
VKCUDA_OPERATOR(plus, +) VKCUDA_OPERATOR(minus, -) VKCUDA_OPERATOR(multiplies, *) VKCUDA_OPERATOR(divides, /)
VKCUDA_OPERATOR(less, <) VKCUDA_OPERATOR(greater, >) VKCUDA_OPERATOR(equal_to, ==)
VKCUDA_OPERATOR(bit_and, &) VKCUDA_OPERATOR(bit_or, |) VKCUDA_OPERATOR(bit_xor, ^)
#undef VKCUDA_OPERATOR

template <class T> struct hash;

template <class T> constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> constexpr const T& clamp(const T& value, const T& low, const T& high) {
    return value < low ? low : high < value ? high : value;
}
template <class At, class Less = less<>> constexpr At min_element(At at, At end, Less is_less = {}) {
    At least = at;
    for (; at != end; ++at) least = is_less(*at, *least) ? at : least;
    return least;
}
template <class At, class Less = less<>> constexpr At max_element(At at, At end, Less is_less = {}) {
    At most = at;
    for (; at != end; ++at) most = is_less(*most, *at) ? at : most;
    return most;
}
template <class T> constexpr T min(initializer_list<T> all) { return *std::min_element(all.begin(), all.end()); }
template <class T> constexpr T max(initializer_list<T> all) { return *std::max_element(all.begin(), all.end()); }
template <class At, class T> constexpr void fill(At at, At end, const T& value) {
    for (; at != end; ++at) *at = value;
}
template <class From, class To> constexpr To copy(From at, From end, To to) {
    for (; at != end; ++at, ++to) *to = *at;
    return to;
}
template <class At, class T, class Add = plus<>> constexpr T accumulate(At at, At end, T sum, Add add = {}) {
    for (; at != end; ++at) sum = add(sum, *at);
    return sum;
}
// Declared for host functions.
template <class At, class... Less> void sort(At, At, Less...);

template <class T, size_t Count> constexpr T* begin(T (&all)[Count]) { return all; }
template <class T, size_t Count> constexpr T* end(T (&all)[Count]) { return all + Count; }
template <class T, size_t Count> constexpr size_t size(const T (&)[Count]) { return Count; }
template <class All> constexpr auto begin(All& all) -> decltype(all.begin()) { return all.begin(); }
template <class All> constexpr auto end(All& all) -> decltype(all.end()) { return all.end(); }
template <class All> constexpr auto size(const All& all) -> decltype(all.size()) { return all.size(); }

template <class T, size_t Count> struct array {
    typedef T value_type;
    typedef size_t size_type;
    T elements[Count];

    constexpr size_t size() const { return Count; }
    constexpr bool empty() const { return Count == 0; }
    constexpr void fill(const T& value) { std::fill(begin(), end(), value); }
#define VKCUDA_ACCESS(CONST)                                                   \
    constexpr CONST T& operator[](size_t index) CONST { return elements[index]; } \
    constexpr CONST T& front() CONST { return elements[0]; }                   \
    constexpr CONST T& back() CONST { return elements[Count - 1]; }            \
    constexpr CONST T* data() CONST { return elements; }                       \
    constexpr CONST T* begin() CONST { return elements; }                      \
    constexpr CONST T* end() CONST { return elements + Count; }
    VKCUDA_ACCESS()
    VKCUDA_ACCESS(const)
#undef VKCUDA_ACCESS
};
template <class T, class... Others> array(T, Others...) -> array<T, 1 + sizeof...(Others)>;

}  // namespace std

#endif
