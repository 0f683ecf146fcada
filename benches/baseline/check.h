// Any failed call ends the program with the call's text and status.
#pragma once
#include <cstdio>
#include <cstdlib>

inline void require_zero(long status, const char* call, const char* file, int line) {
    if (status == 0) return;
    fprintf(stderr, "%s:%d: %s gave %ld\n", file, line, call, status);
    exit(1);
}

#define CHECK(...) require_zero((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define REQUIRE(...) require_zero(!(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

// The base of everything that owns a handle.
struct NoCopy {
    NoCopy() = default;
    NoCopy(const NoCopy&) = delete;
    NoCopy& operator=(const NoCopy&) = delete;
};
