// <limits>.
#ifndef VKCUDA_NUMERIC_LIMITS_H
#define VKCUDA_NUMERIC_LIMITS_H

#include <vkcuda/std/type_traits.h>

namespace std {

template <class T> struct numeric_limits {
private:
    static constexpr bool is_real = is_floating_point_v<T>, is_single = sizeof(T) == 4;

    // The value for a float or a double, and zero for the others.
    static constexpr T real(double single, double wide) {
        if constexpr (is_real) return T(is_single ? single : wide);
        else return T();
    }

public:
    static constexpr bool is_specialized = is_arithmetic_v<T>, is_signed = is_signed_v<T>;
    static constexpr bool is_integer = is_integral_v<T>, is_exact = is_integer, is_bounded = is_specialized;
    static constexpr bool is_iec559 = is_real, has_infinity = is_real, has_quiet_NaN = is_real;
    static constexpr bool is_modulo = is_unsigned_v<T>;
    static constexpr int radix = 2;
    static constexpr int digits = is_real ? (is_single ? 24 : 53) : is_same_v<remove_cv_t<T>, bool> ? 1 : 8 * sizeof(T) - is_signed;
    static constexpr int digits10 = (digits - is_real) * 301 / 1000, max_digits10 = is_real ? (is_single ? 9 : 17) : 0;
    static constexpr int min_exponent = is_real ? (is_single ? -125 : -1021) : 0;
    static constexpr int max_exponent = is_real ? (is_single ? 128 : 1024) : 0;

    static constexpr T max() noexcept {
        if constexpr (is_integer) return T(~0ull >> (64 - digits));
        else return real(0x1.fffffep127, 0x1.fffffffffffffp1023);
    }
    static constexpr T lowest() noexcept {
        if constexpr (is_signed) return T(-max() - is_integer);
        else return T();
    }
    static constexpr T min() noexcept { return is_real ? real(0x1p-126, 0x1p-1022) : lowest(); }
    static constexpr T denorm_min() noexcept { return real(0x1p-149, 0x1p-1074); }
    static constexpr T epsilon() noexcept { return real(0x1p-23, 0x1p-52); }
    static constexpr T round_error() noexcept { return real(0.5, 0.5); }
    static constexpr T infinity() noexcept { return real(vkcuda_infinity, vkcuda_infinity); }
    static constexpr T quiet_NaN() noexcept { return real(vkcuda_nan, vkcuda_nan); }
};

}  // namespace std

#endif
